-- name: rows
-- Rows that an outage has set back are due again within `setback` seconds, and still wait.
-- Their due time then says little, so the longest-standing one is timed from its notification.
SELECT singles.rows + retries.rows, extract(epoch FROM statement_timestamp() - least(
    singles.due_at, retries.due_at, (
        SELECT n.send_at FROM notifier_pending p
        JOIN notifier_notification n ON n.id = p.notification_id
        -- Bulk messages sit out quiet hours on purpose.
        WHERE p.id = singles.first AND %(queue)s NOT LIKE 'bulk.%%'
    )
))::float
FROM (
    SELECT count(*) AS rows, min(due_at) AS due_at, min(id) FILTER (WHERE NOT fallback) AS first
    FROM (
        SELECT id, due_at, fallback FROM notifier_pending
        WHERE queue = %(queue)s AND stream = ANY(%(streams)s::bigint[]) AND due_at >= %(since)s
            AND lease_id IS NULL AND fanout_id = 0 AND NOT parked
            AND due_at <= statement_timestamp() + %(setback)s * interval '1 second'
            AND (NOT fallback OR due_at <= statement_timestamp())
        ORDER BY stream, due_at LIMIT %(limit)s
    ) AS head
) AS singles
CROSS JOIN LATERAL (
    SELECT count(*) AS rows, min(due_at) AS due_at FROM (
        SELECT due_at FROM notifier_pending
        WHERE queue = %(queue)s AND stream = ANY(%(streams)s::bigint[]) AND due_at >= %(since)s
            AND lease_id IS NULL AND fanout_id > 0 AND NOT parked
            AND due_at <= statement_timestamp() + %(setback)s * interval '1 second'
        ORDER BY stream, due_at LIMIT %(limit)s
    ) AS head
) AS retries

-- name: fanouts
-- A fan-out waits from the moment that its pace would let it go on, until a worker takes a chunk.
SELECT f.queue, count(*), coalesce(sum(c.people), 0)::bigint, max(
    extract(epoch FROM statement_timestamp()
        - greatest(f.starts_at, f.paced_until, c.worked_at, c.not_before))
) FILTER (WHERE c.not_before IS NOT NULL)::float
FROM notifier_fanout f
JOIN notifier_notification n ON n.id = f.notification_id
JOIN notifier_notificationtype t ON t.id = n.type_id
CROSS JOIN LATERAL (
    SELECT max(worked_at) AS worked_at,
        min(not_before) FILTER (WHERE state IN ({ChunkState.WAITING}, {ChunkState.QUEUED}))
            AS not_before,
        sum(size - sent - failed - unknown - skipped - not_reached)
            FILTER (WHERE state <> {ChunkState.DONE}) AS people
    FROM notifier_chunk WHERE fanout_id = f.id
) AS c
WHERE f.closed_at IS NULL AND f.state = {FanoutState.RUNNING} AND NOT n.paused AND NOT t.paused
    AND f.starts_at <= statement_timestamp() AND coalesce(f.budget, 1) > 0
GROUP BY f.queue
