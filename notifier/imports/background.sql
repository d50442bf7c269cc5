-- name: join_importers
-- A worker of version 1.0 takes this lock for itself, and then imports every upload.
SELECT pg_try_advisory_lock_shared(hashtext('notifier.import'), 1)

-- name: leave_importers
SELECT pg_advisory_unlock_shared(hashtext('notifier.import'), 1)

-- name: take_upload
SELECT pg_try_advisory_lock(hashtext('notifier.upload'), %(upload)s)

-- name: release_upload
SELECT pg_advisory_unlock(hashtext('notifier.upload'), %(upload)s)
