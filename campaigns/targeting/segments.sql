-- name: hold
SELECT pg_advisory_xact_lock_shared(hashtext('segments'), 0)

-- name: lock
SELECT pg_advisory_xact_lock(hashtext('segments'), 0)
