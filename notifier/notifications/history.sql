-- name: latest
SELECT id FROM (
    SELECT id FROM notifier_notification WHERE recipient_id = %(recipient)s
    UNION
    SELECT notification FROM notifier_delivery WHERE recipient = %(recipient)s
) AS own
WHERE (%(before)s::bigint IS NULL OR id < %(before)s)
    AND (%(since)s::timestamptz IS NULL OR %(since)s <= greatest(
        (SELECT created_at FROM notifier_notification WHERE id = own.id),
        (
            SELECT max(claimed_at) FROM notifier_delivery
            WHERE recipient = %(recipient)s AND notification = own.id
        )
    ))
ORDER BY id DESC LIMIT %(limit)s
