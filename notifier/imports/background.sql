-- name: take_upload
SELECT pg_try_advisory_lock(hashtext('notifier.upload'), %(upload)s)

-- name: release_upload
SELECT pg_advisory_unlock(hashtext('notifier.upload'), %(upload)s)
