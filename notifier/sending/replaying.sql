-- name: revive
-- An upsert always probes the index, while UPDATE ... FROM may scan the whole partition.
-- A message whose outcome is unknown goes again as a copy.
WITH revived AS (
    INSERT INTO notifier_delivery AS d (
        recipient, notification, channel, address, day, status, lease, claimed_at, chunk, template,
        reason, attempts, account, resend
    )
    SELECT recipient, %(notification)s, channel, address, %(day)s, status, 0, now(), 0, 0, 0, 0, 0,
        false
    FROM unnest(
        %(recipients)s::bigint[], %(channels)s::int[], %(addresses)s::bigint[], %(statuses)s::int[]
    ) AS given (recipient, channel, address, status)
    ON CONFLICT (recipient, notification, channel, address, day) DO UPDATE
    SET status = {Status.PENDING}, reason = {Reason.REPLAYED}, resend = d.status = {Status.UNKNOWN}
    WHERE d.status = excluded.status
    RETURNING recipient, notification, channel, address, chunk, attempts
), no_longer_dead AS (
    DELETE FROM notifier_deadletter WHERE id = ANY(ARRAY(
        SELECT (
            SELECT id FROM notifier_deadletter
            WHERE (recipient_id, notification_id, channel, address_id)
                = (r.recipient, r.notification, r.channel, r.address)
        ) FROM revived r
    ))
)
SELECT recipient, channel, address, chunk, attempts FROM revived

-- name: forget
-- These failed before an address was chosen. The new round writes a row for each address instead.
DELETE FROM notifier_delivery
WHERE recipient = ANY(%(recipients)s::bigint[]) AND notification = %(notification)s
    AND day = %(day)s AND address = 0 AND status = {Status.PENDING}
