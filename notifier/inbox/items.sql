-- name: latest, prepared
SELECT id, notification, (SELECT key FROM notifier_notificationtype t WHERE t.id = i.type),
    created_at, read_at, archived_at, (
        SELECT parts FROM notifier_inboxtext
        WHERE (day, notification, digest) = (i.day, i.notification, i.shared_text)
    ), own_parts
FROM (
    SELECT id, notification, type, day, created_at, read_at, archived_at, shared_text, own_parts
    FROM notifier_inboxitem
    WHERE recipient = %(recipient)s AND id < coalesce(%(before)s::bigint, 9223372036854775807)
        AND coalesce((read_at IS NULL) = %(unread)s::bool, true)
        AND coalesce((archived_at IS NOT NULL) = %(archived)s::bool, true)
        AND coalesce(notification = ANY(%(notifications)s::bigint[]), true) AND {not_secret}
    ORDER BY id DESC LIMIT %(limit)s::bigint
) AS i
ORDER BY id DESC

-- name: count_unread, prepared
SELECT count(*) FROM notifier_inboxitem
WHERE recipient = %(recipient)s AND read_at IS NULL AND archived_at IS NULL AND {not_secret}

-- name: mark_read
UPDATE notifier_inboxitem SET read_at = statement_timestamp()
WHERE recipient = %(recipient)s AND read_at IS NULL
    AND coalesce(id = ANY(%(ids)s::bigint[]), true)

-- name: archive
UPDATE notifier_inboxitem SET archived_at = statement_timestamp()
WHERE recipient = %(recipient)s AND archived_at IS NULL
    AND coalesce(id = ANY(%(ids)s::bigint[]), true)
