-- name: sends_from
-- Fan-outs are few, so they lead to their notifications, which are not indexed by origin.
SELECT n.id
FROM (SELECT DISTINCT notification_id FROM notifier_fanout) AS f
CROSS JOIN LATERAL (
    SELECT id, origin FROM notifier_notification WHERE id = f.notification_id OFFSET 0
) AS n
WHERE %(origin)s IN (
    SELECT value FROM jsonb_each_text(n.origin) WHERE key = coalesce(%(key)s::text, key)
)
ORDER BY n.id DESC LIMIT %(limit)s
