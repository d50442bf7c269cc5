-- name: not_seen, prepared
-- A name's row is written once a day, so reports do not queue for it.
SELECT name FROM unnest(%(names)s::text[]) WITH ORDINALITY AS given (name, position)
WHERE name NOT IN (SELECT name FROM notifier_eventname WHERE last_seen >= %(today)s)
ORDER BY position

-- name: lock
SELECT pg_advisory_xact_lock(hashtext('event names'))

-- name: note
INSERT INTO notifier_eventname (name, last_seen)
SELECT name, %(today)s FROM unnest(%(names)s::text[]) AS name
ON CONFLICT (name) DO UPDATE SET last_seen = excluded.last_seen
