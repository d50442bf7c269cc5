-- name: sends_from
-- No index has the origin, so this reads all of `audiences.APPS_OWN`, which are few.
SELECT id FROM (
    SELECT id, origin FROM notifier_notification
    WHERE idempotency_key IS NULL AND recipient_id IS NULL OFFSET 0
) AS n
WHERE %(origin)s IN (
    SELECT value FROM jsonb_each_text(n.origin) WHERE key = coalesce(%(key)s::text, key)
) AND EXISTS (SELECT FROM notifier_fanout WHERE notification_id = n.id OFFSET 0)
ORDER BY id DESC LIMIT %(limit)s
