-- name: under_way, prepared
SELECT count(*) FROM notifier_chunk c
WHERE state IN ({ChunkState.QUEUED}, {ChunkState.RUNNING})
    AND (SELECT queue FROM notifier_fanout WHERE id = c.fanout_id) = ANY(%(queues)s::text[])

-- name: lock_pool
SELECT pg_advisory_xact_lock(hashtext('release'), hashtext(%(pool)s))

-- name: release_next, prepared
-- Urgent fan-outs go first, then the one with the fewest chunks under way, then the longest waiting.
-- Returns the chunk, and whether it took the last place.
WITH open AS MATERIALIZED (
    SELECT id, notification_id, state, starts_at, paced_until, budget, planned, released_at, urgent, (
        SELECT count(*) FROM notifier_chunk
        WHERE fanout_id = f.id AND state IN ({ChunkState.QUEUED}, {ChunkState.RUNNING})
    ) AS under_way
    FROM notifier_fanout f WHERE queue = ANY(%(queues)s::text[]) AND closed_at IS NULL
), picked AS (
    SELECT f.id AS fanout, c.id AS chunk
    FROM open f
    JOIN notifier_notification n ON n.id = f.notification_id
    JOIN notifier_notificationtype t ON t.id = n.type_id
    CROSS JOIN LATERAL (
        SELECT id, worked_at FROM notifier_chunk
        WHERE fanout_id = f.id AND state = {ChunkState.WAITING}
            AND not_before <= statement_timestamp()
        ORDER BY not_before, id LIMIT 1
    ) AS c
    WHERE (SELECT sum(under_way) FROM open) < %(places)s
        AND f.state = {FanoutState.RUNNING} AND NOT n.paused AND NOT t.paused
        AND f.starts_at <= statement_timestamp() AND n.expires_at > statement_timestamp()
        AND f.paced_until <= statement_timestamp() + %(ahead)s::float * interval '1 second'
        -- A budget is spent on a sample of all the chunks, so it waits until all are planned,
        -- and no chunk has a second turn while another may not have finished its first.
        AND (f.budget IS NULL OR f.budget > 0 AND f.planned AND (c.worked_at IS NULL OR NOT EXISTS (
            SELECT FROM notifier_chunk WHERE fanout_id = f.id
                AND state IN ({ChunkState.QUEUED}, {ChunkState.RUNNING}, {ChunkState.CLOSING})
        )))
        -- A stopped fan-out must have ended its calls before its successor looks at them.
        AND NOT EXISTS (
            SELECT FROM notifier_fanout
            WHERE notification_id = n.id AND closed_at IS NULL AND state <> {FanoutState.RUNNING}
        )
    ORDER BY f.urgent DESC, f.under_way, f.released_at NULLS FIRST, f.id LIMIT 1
), noted AS (
    UPDATE notifier_fanout SET released_at = statement_timestamp()
    WHERE id = (SELECT fanout FROM picked)
)
UPDATE notifier_chunk SET state = {ChunkState.QUEUED}, queued_at = statement_timestamp()
WHERE id = (SELECT chunk FROM picked)
RETURNING id, (SELECT sum(under_way) FROM open) + 1 >= %(places)s

-- name: requeue
UPDATE notifier_chunk SET state = {ChunkState.WAITING}
WHERE state = {ChunkState.QUEUED}
    AND queued_at < statement_timestamp() - %(seconds)s * interval '1 second'
