-- name: lock, prepared
SELECT id, recipient_id, day, channels,
    (SELECT priority FROM notifier_notificationtype WHERE id = type_id), finished_at IS NOT NULL,
    caller_id, type_id, kind,
    (SELECT on_unknown = 'hold' FROM notifier_notificationtype WHERE id = type_id)
FROM notifier_notification
WHERE id = ANY(%(ids)s::bigint[]) AND kind <> {NotificationKind.AUDIENCE}
ORDER BY id FOR NO KEY UPDATE

-- name: pending, prepared
SELECT notification_id, id, channel, due_at, kind, lease_id IS NOT NULL, reason
FROM notifier_pending WHERE notification_id = ANY(%(ids)s::bigint[])

-- name: carried_items
SELECT notification_id FROM unnest(%(digests)s::bigint[]) AS digest (id) CROSS JOIN LATERAL (
    SELECT notification_id FROM notifier_digestitem
    WHERE digest_id = digest.id AND left_out = {Reason.NONE} OFFSET 0
) AS item

-- name: finish, prepared
WITH finished AS (
    UPDATE notifier_notification
    SET finished_at = statement_timestamp(), data = CASE WHEN NOT secret THEN data END
    WHERE id = ANY(%(ids)s::bigint[])
    RETURNING id, recipient_id, caller_id, secret AND attachment_bytes > 0 AS has_secret_files
), forgotten AS (
    DELETE FROM notifier_attachment
    WHERE notification_id = ANY(ARRAY(SELECT id FROM finished WHERE has_secret_files))
)
INSERT INTO notifier_callback (caller_id, notification_id, recipient_id, kind)
SELECT caller_id, id, recipient_id, 'notification.final' FROM finished
WHERE caller_id IN (SELECT id FROM notifier_caller WHERE callback_url <> '')

-- name: reopen
UPDATE notifier_notification SET finished_at = NULL WHERE id = ANY(%(ids)s::bigint[])
