-- name: take_snapshot
-- A row that a worker takes or gives back between two statements is still counted once.
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ

-- name: held_queues
SELECT DISTINCT queue FROM notifier_pending WHERE lease_id IS NOT NULL

-- name: rows
-- Rows that an outage has set back are due again within `setback` seconds, and still wait. So do
-- those that a worker holds. Their due time then says little, so the longest-standing one is also
-- timed from its notification, or from its replay.
WITH waiting AS (
    (
        SELECT id, due_at, kind IN ({PendingKind.SEND}, {PendingKind.RETRY}) AS is_single
        FROM notifier_pending
        WHERE queue = %(queue)s AND stream = ANY(%(streams)s::bigint[]) AND due_at >= %(since)s
            AND lease_id IS NULL AND fanout_id = 0 AND NOT parked
            AND due_at <= statement_timestamp() + %(setback)s * interval '1 second'
            AND (kind IN ({PendingKind.SEND}, {PendingKind.RETRY}) OR due_at <= statement_timestamp())
        ORDER BY stream, due_at LIMIT %(limit)s
    ) UNION ALL (
        SELECT id, due_at, false FROM notifier_pending
        WHERE queue = %(queue)s AND stream = ANY(%(streams)s::bigint[]) AND due_at >= %(since)s
            AND lease_id IS NULL AND fanout_id > 0 AND NOT parked
            AND due_at <= statement_timestamp() + %(setback)s * interval '1 second'
        ORDER BY stream, due_at LIMIT %(limit)s
    ) UNION ALL
    SELECT id, due_at, kind IN ({PendingKind.SEND}, {PendingKind.RETRY}) AND fanout_id = 0
    FROM notifier_pending WHERE lease_id IS NOT NULL AND queue = %(queue)s
), total AS (
    SELECT count(*) AS rows, min(due_at) AS due_at, min(id) FILTER (WHERE is_single) AS first
    FROM waiting
)
SELECT rows, coalesce(extract(epoch FROM statement_timestamp() - due_at), 0)::float, coalesce((
    SELECT extract(epoch FROM statement_timestamp() - greatest(n.send_at, (
        SELECT max(created_at) FROM notifier_deliveryevent
        WHERE (recipient_id, notification_id) = (p.recipient_id, n.id) AND reason = {Reason.REPLAYED}
    )))
    FROM notifier_pending p JOIN notifier_notification n ON n.id = p.notification_id
    WHERE p.id = first
), 0)::float
FROM total

-- name: fanouts
-- A fan-out waits from the moment that its pace would let it go on, until a worker takes a chunk.
-- In an outage workers keep taking chunks and putting them back, so it is timed from its start too.
SELECT f.queue, count(*), coalesce(sum(c.people), 0)::bigint, coalesce(max(
    extract(epoch FROM statement_timestamp()
        - greatest(f.starts_at, f.paced_until, c.worked_at, c.not_before))
) FILTER (WHERE c.not_before IS NOT NULL), 0)::float, coalesce(max(
    extract(epoch FROM statement_timestamp() - f.starts_at)
) FILTER (WHERE c.is_due), 0)::float
FROM notifier_fanout f
JOIN notifier_notification n ON n.id = f.notification_id
JOIN notifier_notificationtype t ON t.id = n.type_id
CROSS JOIN LATERAL (
    SELECT max(worked_at) AS worked_at,
        min(not_before) FILTER (WHERE state IN ({ChunkState.WAITING}, {ChunkState.QUEUED}))
            AS not_before,
        bool_or(state <> {ChunkState.DONE}
            AND not_before <= statement_timestamp() + %(setback)s * interval '1 second') AS is_due,
        sum(size - sent - failed - unknown - skipped - not_reached)
            FILTER (WHERE state <> {ChunkState.DONE}) AS people
    FROM notifier_chunk WHERE fanout_id = f.id
) AS c
WHERE f.closed_at IS NULL AND f.state = {FanoutState.RUNNING} AND NOT n.paused AND NOT t.paused
    AND f.starts_at <= statement_timestamp() AND coalesce(f.budget, 1) > 0
GROUP BY f.queue
