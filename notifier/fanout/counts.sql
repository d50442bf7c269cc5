-- name: recount
-- A person counts by their best delivery on its channel, and only in the fan-out that made it.
WITH best AS (
    SELECT DISTINCT ON (recipient) chunk, reason, CASE
        WHEN status IN ({Status.SENT}, {Status.DELIVERED}) THEN 1
        WHEN status IN ({Status.PENDING}, {Status.SENDING}) THEN 2
        WHEN status = {Status.UNKNOWN} THEN 3
        -- A failure that was written off is not reached. One with a dead letter came later.
        WHEN status = {Status.FAILED} AND reason = ANY(%(retryable)s::int[]) AND chunk = ANY(ARRAY(
            SELECT c.id FROM notifier_fanout f JOIN notifier_chunk c ON c.fanout_id = f.id
            WHERE f.notification_id = %(notification)s AND f.parameters ? 'written_off'
        )) AND NOT EXISTS (
            SELECT FROM notifier_deadletter
            WHERE recipient_id = d.recipient AND notification_id = d.notification OFFSET 0
        ) THEN 6
        WHEN status = {Status.FAILED} THEN 4
        WHEN status = {Status.SKIPPED} THEN 5
        ELSE 6
    END AS rank
    FROM notifier_delivery d
    WHERE recipient = ANY(ARRAY(SELECT unnest(members) FROM notifier_chunk WHERE id = %(chunk)s))
        AND notification = %(notification)s AND day = %(day)s AND channel = (
            SELECT f.channel FROM notifier_chunk c JOIN notifier_fanout f ON f.id = c.fanout_id
            WHERE c.id = %(chunk)s
        )
    ORDER BY recipient, rank, chunk DESC, reason
), by_chunk AS MATERIALIZED (
    SELECT chunk, rank, reason, count(*) AS people FROM best GROUP BY chunk, rank, reason
), standings AS (
    SELECT rank, reason, people FROM by_chunk
    WHERE (SELECT fanout_id FROM notifier_chunk WHERE id = by_chunk.chunk)
        = (SELECT fanout_id FROM notifier_chunk WHERE id = %(chunk)s)
), totals AS (
    SELECT coalesce(sum(people), 0) AS people,
        coalesce(sum(people) FILTER (WHERE rank = 1), 0) AS sent,
        coalesce(sum(people) FILTER (WHERE rank = 3), 0) AS unknown,
        coalesce(sum(people) FILTER (WHERE rank = 4), 0) AS failed,
        coalesce(sum(people) FILTER (WHERE rank = 5), 0) AS skipped,
        coalesce(sum(people) FILTER (WHERE rank = 6), 0) AS not_reached
    FROM standings
)
UPDATE notifier_chunk c
SET stale = false, sent = t.sent, unknown = t.unknown, failed = t.failed, skipped = t.skipped,
    not_reached = t.not_reached,
    size = CASE WHEN state = {ChunkState.DONE} THEN t.people ELSE greatest(size, t.people) END,
    reasons = coalesce((
        SELECT jsonb_object_agg(reason, people) FROM (
            SELECT reason, sum(people) AS people FROM standings WHERE rank IN (4, 5) GROUP BY reason
        ) AS by_reason
    ), '{}')
FROM totals t WHERE c.id = %(chunk)s

-- name: write_off
WITH marked AS (
    UPDATE notifier_fanout SET parameters = parameters || jsonb_build_object('written_off', true)
    WHERE notification_id = ANY(%(notifications)s::bigint[]) RETURNING id
)
UPDATE notifier_chunk SET stale = true WHERE id = ANY(ARRAY(
    SELECT id FROM notifier_chunk WHERE fanout_id IN (SELECT id FROM marked) AND failed > 0
    ORDER BY id FOR NO KEY UPDATE
))

-- name: counts
-- A fan-out that has stopped will not reach the people of its waiting chunks.
WITH chunks AS (
    SELECT size, sent, failed, unknown, skipped, reasons, CASE
        WHEN f.state IN ({FanoutState.EXPIRED}, {FanoutState.CANCELLED})
            AND c.state IN ({ChunkState.WAITING}, {ChunkState.QUEUED})
        THEN size - sent - failed - unknown - skipped
        ELSE not_reached
    END AS not_reached
    FROM notifier_chunk c JOIN notifier_fanout f ON f.id = c.fanout_id
    WHERE c.fanout_id = ANY(%(fanouts)s::int[])
)
SELECT sum(size), sum(sent), sum(failed), sum(unknown), sum(skipped), sum(not_reached), (
    SELECT json_object_agg(key, people) FROM (
        SELECT key, sum(value::int) AS people FROM chunks, jsonb_each_text(reasons) GROUP BY key
    ) AS by_reason
)
FROM chunks

-- name: by_fanout
SELECT fanout_id, sum(size), sum(sent), sum(failed), sum(unknown), sum(skipped) FROM notifier_chunk
WHERE fanout_id = ANY(%(fanouts)s::int[]) GROUP BY fanout_id

-- name: failed_shares
-- Campaigns are left out: they have a guard of their own, and a great many chunks. So are
-- broadcasts, by the test of `audiences.APPS_OWN`: one to a single person would read as an outage.
SELECT key, max(share) FROM (
    SELECT t.key, sum(retryable)::float / nullif(sum(c.sent + c.failed), 0) AS share
    FROM (
        SELECT id, type_id FROM notifier_notification
        WHERE idempotency_key IS NULL AND recipient_id IS NULL
            AND expires_at > statement_timestamp() OFFSET 0
    ) AS n
    CROSS JOIN LATERAL (SELECT id FROM notifier_fanout WHERE notification_id = n.id OFFSET 0) AS f
    JOIN notifier_notificationtype t ON t.id = n.type_id AND t.priority <> {Priority.BULK}
    CROSS JOIN LATERAL (
        SELECT sent, failed, (
            SELECT coalesce(sum(value::int), 0) FROM jsonb_each_text(reasons)
            WHERE key::int = ANY(%(retryable)s::int[])
        ) AS retryable
        FROM notifier_chunk WHERE fanout_id = f.id AND t.priority <> {Priority.BULK} OFFSET 0
    ) AS c
    GROUP BY t.key, n.id
) AS by_notification
WHERE share IS NOT NULL GROUP BY key

-- name: recount_groups
-- A person counts once, in the fan-out that made their delivery. Those with the same template and
-- fate are added up first, so that a group is looked up a few times and not for each person.
WITH best AS (
    SELECT DISTINCT ON (recipient) chunk, template, account, status, reason,
        status IN ({Status.SENT}, {Status.DELIVERED}) AS is_sent
    FROM notifier_delivery
    WHERE recipient = ANY(ARRAY(SELECT unnest(members) FROM notifier_chunk WHERE id = %(chunk)s))
        AND notification = %(notification)s AND day = %(day)s
    ORDER BY recipient, is_sent DESC, account DESC, reason = {Reason.HOLDOUT} DESC, chunk DESC
), alike AS MATERIALIZED (
    SELECT chunk, template, account, status, reason, count(*) AS people,
        count(*) FILTER (WHERE is_sent) AS sent
    FROM best GROUP BY chunk, template, account, status, reason
), by_group AS (
    SELECT {group} AS number, sum(people) AS people, sum(sent) AS sent FROM alike d
    WHERE (SELECT fanout_id FROM notifier_chunk WHERE id = d.chunk)
        = (SELECT fanout_id FROM notifier_chunk WHERE id = %(chunk)s)
    GROUP BY 1
)
UPDATE notifier_chunk SET groups = (
    SELECT jsonb_object_agg(number, ARRAY[people, sent]) FROM by_group WHERE number IS NOT NULL
)
WHERE id = %(chunk)s

-- name: group_totals
SELECT key::int, sum((value -> 0)::int), sum((value -> 1)::int)
FROM notifier_chunk c, jsonb_each(c.groups)
WHERE c.fanout_id = ANY(ARRAY(
    SELECT id FROM notifier_fanout WHERE notification_id = %(notification)s
))
GROUP BY key
