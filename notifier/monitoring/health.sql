-- name: may_write
-- Changes no row, and is refused by a standby all the same.
UPDATE notifier_lease SET expires_at = expires_at WHERE false

-- name: write
-- Writes without leaving a dead row. The series is too long for its memory, so it needs new room on
-- the disk, which rewriting a row would not. The lock goes through the log, and the commit waits
-- for that as any other does.
SET LOCAL work_mem = '64kB';
SELECT count(*) FROM generate_series(1, 3000);
SELECT FROM notifier_notificationtype LIMIT 1 FOR KEY SHARE SKIP LOCKED
