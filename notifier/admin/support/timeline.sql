-- name: newest
-- A send to an audience has its place at this person's turn, which may be long after it was made.
WITH singles AS (
    SELECT id, created_at AS at FROM notifier_notification
    WHERE recipient_id = %(recipient)s AND kind <> {NotificationKind.DIGEST_ITEM}
), own AS (
    TABLE singles
    UNION ALL
    SELECT notification, min(claimed_at) FROM notifier_delivery
    WHERE recipient = %(recipient)s AND notification NOT IN (SELECT id FROM singles)
    GROUP BY notification
)
SELECT id FROM own
WHERE %(before)s::bigint IS NULL OR (at, id) < (SELECT at, id FROM own WHERE id = %(before)s)
ORDER BY at DESC, id DESC LIMIT %(limit)s
