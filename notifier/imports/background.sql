-- name: take_uploads_lock
SELECT pg_try_advisory_lock(hashtext('notifier.import'), 1)

-- name: release_uploads_lock
SELECT pg_advisory_unlock(hashtext('notifier.import'), 1)
