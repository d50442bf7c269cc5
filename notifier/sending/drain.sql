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
    RETURNING id, lease_id, notification_id, recipient_id, address_id, fanout_id, chunk_id, fallback,
        earlier_attempts, lapsed, crashes
)
SELECT taken.* FROM taken ORDER BY array_position(ARRAY(SELECT id FROM due), id)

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
