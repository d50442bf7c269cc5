-- name: take_turn
-- The lock that each batch of users takes, since both lock thousands of people.
SELECT pg_advisory_xact_lock(hashtext('notifier.import'), 0)

-- name: lock
SELECT id FROM notifier_recipient WHERE id = ANY (%(recipients)s::bigint[])
ORDER BY id FOR NO KEY UPDATE
