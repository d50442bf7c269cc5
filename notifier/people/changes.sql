-- name: lock
SELECT pg_advisory_xact_lock(hashtext('consent changes'))

-- name: place
WITH next AS MATERIALIZED (
    SELECT ARRAY(
        SELECT id FROM notifier_consentchange WHERE position IS NULL ORDER BY id LIMIT %(limit)s
    ) AS ids
)
UPDATE notifier_consentchange
SET position = ({last_position}) + width_bucket(id, (SELECT ids FROM next))
WHERE id = ANY((SELECT ids FROM next)::bigint[])

-- name: last_position
{last_position}

-- name: after
SELECT position, kind, at, (SELECT user_id FROM notifier_recipient WHERE id = c.recipient_id),
    (SELECT value FROM notifier_address WHERE id = c.address_id), channel, enabled, type_key, source,
    cause, digest
FROM notifier_consentchange c WHERE position > %(position)s ORDER BY position LIMIT %(limit)s

-- name: remove_oldest
-- Only from the start, so that what is kept has no gap. The last stays, to keep the count going.
WITH oldest AS (
    SELECT id, position, bool_and(at < %(before)s) OVER (ORDER BY position) AS is_old FROM (
        SELECT id, position, at FROM notifier_consentchange WHERE position IS NOT NULL
        ORDER BY position LIMIT %(limit)s
    ) AS head
)
DELETE FROM notifier_consentchange WHERE id = ANY(ARRAY(
    SELECT id FROM oldest
    WHERE is_old AND position < (SELECT max(position) FROM notifier_consentchange)
))
