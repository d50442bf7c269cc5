-- name: find, prepared
SELECT notification_id
FROM unnest(%(recipients)s::bigint[], %(types)s::smallint[]) AS wanted (recipient, type)
CROSS JOIN LATERAL (
    SELECT notification_id, type_id FROM notifier_triggeredmessage
    WHERE recipient_id = wanted.recipient AND state = {TriggerState.WAITING} OFFSET 0
) AS own
-- Tested out here, or a table without statistics may be read through the index of its counts.
WHERE type_id = wanted.type

-- name: lock, prepared
SELECT id, recipient_id, type_id, cancelled_at IS NOT NULL, day FROM notifier_notification
WHERE id = ANY(%(ids)s::bigint[]) AND finished_at IS NULL
ORDER BY id FOR NO KEY UPDATE
