-- name: join_the_line
-- The lock lasts until the commit, so no upload ever turns up ahead of one that has been seen.
SELECT pg_advisory_xact_lock(hashtext('notifier.import'), 2);
UPDATE notifier_upload SET created_at = clock_timestamp() WHERE id = %(upload)s

-- name: is_free
SELECT pg_try_advisory_xact_lock(hashtext('notifier.upload'), %(upload)s)
