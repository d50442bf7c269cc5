-- name: take, prepared
-- Leases a queue's due rows. Retries of fan-outs wait their turn behind single notifications.
WITH singles AS (
    SELECT id FROM notifier_pending
    WHERE queue = %(queue)s AND lease_id IS NULL AND fanout_id = 0
        AND due_at <= statement_timestamp()
    ORDER BY due_at LIMIT %(limit)s FOR UPDATE SKIP LOCKED
), retries AS (
    SELECT id FROM notifier_pending
    WHERE queue = %(queue)s AND lease_id IS NULL AND fanout_id > 0
        AND due_at <= statement_timestamp()
    ORDER BY due_at LIMIT %(limit)s - (SELECT count(*) FROM singles) FOR UPDATE SKIP LOCKED
), due AS (
    SELECT id FROM singles UNION ALL SELECT id FROM retries
), lease AS (
    INSERT INTO notifier_lease (expires_at)
    SELECT statement_timestamp() + %(seconds)s * interval '1 second'
    WHERE EXISTS (SELECT FROM due)
    RETURNING id
)
UPDATE notifier_pending SET lease_id = (SELECT id FROM lease), parked = false
WHERE id = ANY(ARRAY(SELECT id FROM due))
RETURNING due_at, id, lease_id, notification_id, recipient_id, address_id, fanout_id, chunk_id,
    fallback, earlier_attempts

-- name: due_queues
SELECT name FROM unnest(%(queues)s::text[]) AS name
WHERE (
    SELECT min(due_at) FROM notifier_pending WHERE queue = name AND lease_id IS NULL AND fanout_id = 0
) <= statement_timestamp() OR (
    SELECT min(due_at) FROM notifier_pending WHERE queue = name AND lease_id IS NULL AND fanout_id > 0
) <= statement_timestamp()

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
