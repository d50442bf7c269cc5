-- name: latest, by index
SELECT id, notification, (SELECT key FROM notifier_notificationtype t WHERE t.id = i.type),
    created_at, read_at, archived_at, {withdrawn_at}, (
        SELECT parts FROM notifier_inboxtext
        WHERE (day, notification, digest) = (i.day, i.notification, i.shared_text)
    ), own_parts
FROM (
    SELECT id, notification, type, day, created_at, read_at, archived_at, shared_text, own_parts
    FROM notifier_inboxitem
    WHERE recipient = %(recipient)s AND id < coalesce(%(before)s::bigint, 9223372036854775807)
        AND coalesce((read_at IS NULL) = %(unread)s::bool, true)
        AND coalesce((archived_at IS NOT NULL) = %(archived)s::bool, true)
        AND coalesce(notification = ANY(%(notifications)s::bigint[]), true)
    ORDER BY id DESC OFFSET 0
) AS i
WHERE {not_secret} AND coalesce(({withdrawn_at} IS NOT NULL) = %(withdrawn)s::bool, true)
ORDER BY id DESC LIMIT %(limit)s::bigint

-- name: count_unread, by index
SELECT r.id, (
    SELECT count(*) FROM (
        SELECT notification, type FROM notifier_inboxitem
        WHERE recipient = r.id AND read_at IS NULL AND archived_at IS NULL OFFSET 0
    ) AS i
    WHERE {not_secret} AND {withdrawn_at} IS NULL
)
FROM notifier_recipient r WHERE r.id = ANY(%(recipients)s::bigint[])

-- name: mark_read, by index
UPDATE notifier_inboxitem SET read_at = statement_timestamp() WHERE {chosen} AND read_at IS NULL

-- name: mark_unread, by index
UPDATE notifier_inboxitem SET read_at = NULL WHERE {chosen} AND read_at IS NOT NULL

-- name: archive, by index
UPDATE notifier_inboxitem SET archived_at = statement_timestamp()
WHERE {chosen} AND archived_at IS NULL
