-- name: add
WITH added AS (
    INSERT INTO notifier_userevent (recipient_id, name, at)
    VALUES (%(recipient)s, %(name)s, coalesce(%(at)s::timestamptz, statement_timestamp()))
    ON CONFLICT DO NOTHING
    RETURNING recipient_id, name, at
)
INSERT INTO notifier_lastevent AS last (recipient_id, name, at) TABLE added
ON CONFLICT (recipient_id, name) DO UPDATE SET at = greatest(last.at, excluded.at)

-- name: last_day
-- How many, and the seconds until the oldest of them is a day old.
SELECT count(*),
    extract(epoch FROM min(created_at) + interval '24 hours' - statement_timestamp())::float
FROM notifier_userevent
WHERE recipient_id = %(recipient)s AND created_at > statement_timestamp() - interval '24 hours'

-- name: take_new
-- Whatever the caller's clock says, an event did not happen after it was reported.
UPDATE notifier_userevent SET compared = true WHERE id = ANY(ARRAY(
    SELECT id FROM notifier_userevent WHERE NOT compared
    ORDER BY id LIMIT %(limit)s FOR UPDATE SKIP LOCKED
))
RETURNING recipient_id, name, least(at, created_at)
