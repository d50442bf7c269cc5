-- name: names
-- OFFSET 0 keeps these index probes, whatever the statistics say.
SELECT name FROM unnest(%(recipients)s::bigint[]) AS wanted (id)
CROSS JOIN LATERAL (SELECT attributes FROM notifier_recipient WHERE id = wanted.id OFFSET 0) AS r
CROSS JOIN LATERAL jsonb_object_keys(r.attributes) AS name
GROUP BY name ORDER BY count(*) DESC, name LIMIT %(limit)s

-- name: event_names
SELECT name FROM unnest(%(recipients)s::bigint[]) AS wanted (id)
CROSS JOIN LATERAL (SELECT name FROM notifier_lastevent WHERE recipient_id = wanted.id OFFSET 0) AS e
GROUP BY name ORDER BY count(*) DESC, name LIMIT %(limit)s

-- name: values
SELECT value FROM unnest(%(recipients)s::bigint[]) AS wanted (id)
CROSS JOIN LATERAL (
    SELECT left(attributes ->> %(name)s::text, 40) AS value FROM notifier_recipient
    WHERE id = wanted.id OFFSET 0
) AS r
WHERE value <> '' GROUP BY value HAVING count(*) >= %(fewest)s
ORDER BY count(*) DESC, value LIMIT %(limit)s

-- name: zones
SELECT timezone FROM unnest(%(recipients)s::bigint[]) AS wanted (id)
CROSS JOIN LATERAL (SELECT timezone FROM notifier_recipient WHERE id = wanted.id OFFSET 0) AS r
GROUP BY timezone ORDER BY timezone
