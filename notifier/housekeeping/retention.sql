-- name: try_lock
SELECT pg_try_advisory_lock(hashtext('retention'))

-- name: unlock
SELECT pg_advisory_unlock(hashtext('retention'))

-- name: days_in_use
-- An audience's deliveries are also its dedupe keys, so they stay while it could be sent again.
SELECT day FROM notifier_notification
WHERE (day < %(before)s OR day = ANY(%(days)s::date[]))
    AND finished_at IS NULL AND cancelled_at IS NULL AND expires_at > statement_timestamp()
UNION
SELECT day FROM notifier_notification
WHERE (day < %(before)s OR day = ANY(%(days)s::date[])) AND id IN (
    SELECT notification_id FROM notifier_pending
    UNION ALL
    SELECT notification_id FROM notifier_fanout WHERE closed_at IS NULL
)

-- name: inbox_texts
DELETE FROM notifier_inboxtext WHERE day < %(before)s AND day <> ALL(%(kept)s::date[])
