-- name: uploads_lock_is_free
SELECT pg_try_advisory_xact_lock(hashtext('notifier.import'), 1)
