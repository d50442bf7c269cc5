-- name: lock_people, prepared
-- One person's reports take turns. The clock is read after the wait, so that their times do too.
SELECT coalesce(json_object_agg(user_id, id), '{}'), clock_timestamp() FROM (
    SELECT user_id, id FROM notifier_recipient WHERE id = ANY(ARRAY(
        SELECT (SELECT id FROM notifier_recipient WHERE user_id = wanted)
        FROM unnest(%(user_ids)s::text[]) AS wanted
    ))
    ORDER BY id FOR NO KEY UPDATE
) AS person

-- name: stored, prepared
-- The last time of an event still tells a repeat after the event itself has gone.
SELECT recipient, name, at
FROM json_to_recordset(%(events)s::json) AS given (recipient bigint, name text, at timestamptz)
WHERE EXISTS (
    SELECT FROM notifier_userevent
    WHERE recipient_id = given.recipient AND name = given.name AND at = given.at OFFSET 0
) OR at = (
    SELECT at FROM notifier_lastevent WHERE recipient_id = given.recipient AND name = given.name
)

-- name: last_day, prepared
-- How many each person has, and the seconds until the oldest of them is a day old.
SELECT person, count, extract(epoch FROM since + interval '24 hours' - statement_timestamp())::float
FROM unnest(%(recipients)s::bigint[]) AS person CROSS JOIN LATERAL (
    SELECT count(*), coalesce(min(created_at), statement_timestamp()) AS since
    FROM notifier_userevent
    WHERE recipient_id = person AND created_at > statement_timestamp() - interval '24 hours'
) AS own

-- name: add, prepared
-- Returns the events that are now their person's latest of that name.
WITH added AS (
    INSERT INTO notifier_userevent (recipient_id, name, at, data)
    SELECT * FROM json_to_recordset(%(events)s::json)
        AS given (recipient bigint, name text, at timestamptz, data jsonb)
    RETURNING recipient_id, name, at
)
INSERT INTO notifier_lastevent AS last (recipient_id, name, at)
SELECT recipient_id, name, max(at) FROM added GROUP BY 1, 2
ON CONFLICT (recipient_id, name) DO UPDATE SET at = excluded.at WHERE last.at < excluded.at
RETURNING recipient_id, name, at

-- name: take_new
-- Whatever the caller's clock says, an event did not happen after it was reported.
UPDATE notifier_userevent SET compared = true WHERE id = ANY(ARRAY(
    SELECT id FROM notifier_userevent WHERE NOT compared
    ORDER BY id LIMIT %(limit)s FOR UPDATE SKIP LOCKED
))
RETURNING recipient_id, name, least(at, created_at)
