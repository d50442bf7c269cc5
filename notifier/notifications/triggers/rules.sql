-- name: concerning, prepared
SELECT to_json(t)::text FROM notifier_notificationtype t
WHERE trigger ->> 'event' = ANY(%(names)s::text[]) OR trigger -> 'unless' ?| %(names)s::text[]
ORDER BY id
