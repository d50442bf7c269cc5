-- name: lock_key
SELECT pg_advisory_xact_lock(hashtext('campaign key'), hashtext(%(key)s))

-- name: try_lock_survey
SELECT pg_try_advisory_xact_lock(hashtext('campaign survey'), %(campaign)s)

-- name: clear_members
DELETE FROM campaigns_member WHERE campaign_id = %(campaign)s

-- name: add_members
-- OFFSET 0 keeps these index probes, whatever the statistics say.
INSERT INTO campaigns_member (campaign_id, recipient_id)
SELECT %(campaign)s, r.id FROM unnest(%(user_ids)s::text[]) AS given (user_id)
CROSS JOIN LATERAL (SELECT id FROM notifier_recipient WHERE user_id = given.user_id OFFSET 0) AS r

-- name: unknown
SELECT user_id FROM unnest(%(user_ids)s::text[]) AS given (user_id)
WHERE NOT EXISTS (SELECT FROM notifier_recipient WHERE user_id = given.user_id OFFSET 0)

-- name: by_fanout
SELECT fanout_id, sum(size), sum(sent), sum(failed), sum(unknown), sum(skipped) FROM notifier_chunk
WHERE fanout_id = ANY(%(fanouts)s::int[]) GROUP BY fanout_id

-- name: retry_chunk
-- Only for people whom none of their deliveries has reached, or may yet reach. Every row exists,
-- but an upsert always probes the index, while UPDATE ... FROM may scan the partition.
WITH own AS MATERIALIZED (
    SELECT d.*, bool_and(d.status IN ({Status.FAILED}, {Status.SKIPPED})) OVER (
        PARTITION BY d.recipient
    ) AS missed
    FROM notifier_chunk c, unnest(c.members) AS member
    CROSS JOIN LATERAL (
        SELECT * FROM notifier_delivery
        WHERE recipient = member AND notification = %(notification)s AND day = %(day)s OFFSET 0
    ) AS d
    WHERE c.id = %(chunk)s
), revived AS (
    INSERT INTO notifier_delivery AS d (
        recipient, notification, channel, address, day, lease, claimed_at, chunk, template, status,
        reason, attempts, account, resend
    )
    SELECT recipient, notification, channel, address, day, lease, claimed_at, chunk, template,
        status, reason, attempts, account, resend
    FROM own WHERE missed AND status = {Status.FAILED} AND reason = ANY(%(reasons)s::int[])
    ON CONFLICT (recipient, notification, channel, address, day) DO UPDATE
    SET status = {Status.PENDING}, reason = {Reason.REPLAYED}
    WHERE d.status = {Status.FAILED}
    RETURNING recipient, notification, channel, address
), settled AS (
    DELETE FROM notifier_deadletter WHERE id = ANY(ARRAY(
        SELECT (
            SELECT id FROM notifier_deadletter
            WHERE (recipient_id, notification_id, channel, address_id)
                = (r.recipient, r.notification, r.channel, r.address)
        ) FROM revived r
    ))
)
INSERT INTO notifier_pending (
    notification_id, recipient_id, channel, address_id, fanout_id, chunk_id, queue, due_at
)
SELECT notification, recipient, channel, address, %(fanout)s, %(chunk)s, %(queue)s, least(
    %(expires_at)s,
    %(due_at)s + (row_number() OVER () - 1) * %(seconds_each)s * interval '1 second'
)
FROM revived
