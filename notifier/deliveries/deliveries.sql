-- name: find
-- OFFSET 0 keeps this one index probe per person, whatever the statistics say.
SELECT {columns}
FROM unnest(%(recipients)s::bigint[], %(notifications)s::bigint[]) AS wanted (person, id)
CROSS JOIN LATERAL (
    SELECT {columns} FROM notifier_delivery
    WHERE recipient = wanted.person AND notification = wanted.id AND day = %(day)s
    OFFSET 0
) AS d

-- name: of_recipient
SELECT {columns} FROM notifier_delivery
WHERE recipient = %(recipient)s AND notification = ANY(%(notifications)s::bigint[])
    AND day = ANY(%(days)s::date[])
ORDER BY notification DESC, claimed_at, channel, address

-- name: lock
SELECT {columns} FROM notifier_delivery
WHERE (recipient, notification, channel, address, day)
    = (%(recipient)s, %(notification)s, %(channel)s, %(address)s, %(day)s)
FOR UPDATE

-- name: mark_stale
UPDATE notifier_chunk SET stale = true
WHERE id IN (
    SELECT id FROM notifier_chunk WHERE id = ANY(%(chunks)s::int[]) ORDER BY id FOR NO KEY UPDATE
)
