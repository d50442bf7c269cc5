-- name: try_lock
SELECT pg_try_advisory_lock(hashtext('retention'))

-- name: unlock
SELECT pg_advisory_unlock(hashtext('retention'))

-- name: days_in_use
-- An audience's deliveries are also its dedupe keys, so they stay while it could be sent again.
SELECT day FROM notifier_notification
WHERE day < %(horizon)s AND finished_at IS NULL AND cancelled_at IS NULL
    AND expires_at > statement_timestamp()
UNION
SELECT n.day FROM notifier_notification n
WHERE n.day < %(horizon)s AND n.id IN (
    SELECT notification_id FROM notifier_pending
    UNION ALL
    SELECT notification_id FROM notifier_fanout WHERE closed_at IS NULL
)

-- name: erase_data
UPDATE notifier_notification SET data = NULL
WHERE id = ANY(ARRAY(
    SELECT id FROM notifier_notification
    WHERE day = %(day)s AND recipient_id IS NOT NULL AND data IS NOT NULL
    LIMIT %(limit)s FOR NO KEY UPDATE SKIP LOCKED
))

-- name: forget_members
-- A chunk keeps its counts, which are all that is left to say of its people.
UPDATE notifier_chunk SET members = '{}'
WHERE id = ANY(ARRAY(
    SELECT c.id FROM notifier_fanout f
    JOIN notifier_notification n ON n.id = f.notification_id
    JOIN notifier_chunk c ON c.fanout_id = f.id
    WHERE n.day = %(day)s AND c.members <> '{}'
    LIMIT %(limit)s
))
