-- name: insert_first_rows
-- A part of intake's one statement, which gives `first_rows`.
INSERT INTO notifier_pending (kind, notification_id, recipient_id, stream, channel, queue, due_at)
SELECT kind, notification_id, recipient_id, stream, channel, queue, due_at FROM first_rows

-- name: take, prepared
-- Leases due rows: the oldest of each stream, then the second oldest of each, and so on.
WITH due AS MATERIALIZED (
    SELECT own.id, own.turn
    FROM unnest(%(streams)s::bigint[], %(since)s::timestamptz[]) AS head (stream, since)
    CROSS JOIN LATERAL (
        SELECT id, row_number() OVER (ORDER BY due_at, id) AS turn FROM (
            SELECT id, due_at FROM notifier_pending
            WHERE queue = %(queue)s AND stream = head.stream AND lease_id IS NULL
                AND due_at BETWEEN head.since AND statement_timestamp()
            ORDER BY due_at LIMIT %(each)s FOR UPDATE SKIP LOCKED
        ) AS oldest
    ) AS own
    ORDER BY own.turn, random() LIMIT %(limit)s
), lease AS (
    INSERT INTO notifier_lease (expires_at)
    SELECT statement_timestamp() + %(seconds)s * interval '1 second'
    WHERE EXISTS (SELECT FROM due)
    RETURNING id
), taken AS (
    UPDATE notifier_pending SET lease_id = (SELECT id FROM lease), parked = false
    WHERE id = ANY(ARRAY(SELECT id FROM due))
    RETURNING id, lease_id, notification_id, recipient_id, address_id, fanout_id, chunk_id, kind,
        earlier_attempts, lapsed, crashes
)
SELECT taken.* FROM taken ORDER BY array_position(ARRAY(SELECT id FROM due), id)

-- name: lock_waiting, prepared
WITH own AS MATERIALIZED (
    SELECT notification, id FROM unnest(%(notifications)s::bigint[]) AS notification
    CROSS JOIN LATERAL (
        SELECT id FROM notifier_pending WHERE notification_id = notification OFFSET 0
    ) AS p
)
SELECT notification, id, coalesce((
    SELECT lease_id IS NULL FROM notifier_pending WHERE id = own.id FOR UPDATE SKIP LOCKED
), false)
FROM own

-- name: park
-- The locks make a resume either wait for this statement, or be seen by it.
WITH latest AS (
    SELECT n.id, n.expires_at, (n.paused OR t.paused) AND n.cancelled_at IS NULL AS paused
    FROM notifier_notification n JOIN notifier_notificationtype t ON t.id = n.type_id
    WHERE n.id = ANY(%(notifications)s::bigint[])
    ORDER BY n.id FOR SHARE
)
UPDATE notifier_pending p
SET lease_id = NULL, parked = paused, due_at = CASE WHEN paused THEN expires_at ELSE due_at END
FROM latest WHERE p.lease_id = %(lease)s AND p.notification_id = latest.id

-- name: delete_leased
DELETE FROM notifier_pending
WHERE id = ANY(%(ids)s::bigint[]) AND lease_id = ANY(%(leases)s::bigint[])

-- name: requeue
-- Work that was cancelled or moved while this worker held it must not sleep on.
UPDATE notifier_pending p
SET lease_id = NULL, lapsed = false, address_id = given.address, reason = given.reason,
    due_at = CASE WHEN given.due_at <= statement_timestamp() OR EXISTS (
        SELECT FROM notifier_notification WHERE id = p.notification_id AND cancelled_at IS NOT NULL
    ) THEN p.due_at ELSE given.due_at END
FROM json_to_recordset(%(rows)s::json) AS given (
    id bigint, lease bigint, address bigint, due_at timestamptz, reason smallint
)
WHERE p.id = given.id AND p.lease_id = given.lease
RETURNING p.queue, p.due_at <= statement_timestamp()

-- name: delete_waiting
DELETE FROM notifier_pending WHERE id = ANY(%(ids)s::bigint[]) AND lease_id IS NULL
RETURNING id

-- name: expedite_stopped
-- A call that was under way when its fan-out stopped may have scheduled a retry since.
WITH moved AS (
    UPDATE notifier_pending SET due_at = statement_timestamp()
    WHERE id = ANY(ARRAY(
        SELECT p.id FROM notifier_fanout f
        JOIN notifier_pending p ON p.notification_id = f.notification_id AND p.fanout_id = f.id
        WHERE f.closed_at IS NULL AND f.state <> {FanoutState.RUNNING}
            AND p.lease_id IS NULL AND p.due_at > statement_timestamp()
        LIMIT 10000 FOR UPDATE OF p SKIP LOCKED
    ))
    RETURNING queue
)
SELECT DISTINCT queue FROM moved

-- name: expedite_due_before
UPDATE notifier_pending SET due_at = statement_timestamp()
WHERE due_at BETWEEN statement_timestamp() AND %(before)s AND NOT parked
