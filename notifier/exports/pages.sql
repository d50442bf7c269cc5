-- name: lines
SELECT recipient, notification, channel, address, status, reason,
    CASE WHEN status IN ({Status.SENT}, {Status.DELIVERED}) OR message_id <> '' THEN claimed_at END,
    (SELECT user_id FROM notifier_recipient WHERE id = d.recipient),
    CASE WHEN %(has_variants)s AND chunk <> 0 AND status <> {Status.SKIPPED} THEN (
        SELECT nullif(w.variant, '') FROM notifier_template t
        JOIN notifier_templateversion w ON w.id = t.template_version_id WHERE t.id = d.template
    ) END,
    engaged.*
FROM (THE_PAGE) AS d
CROSS JOIN LATERAL (
    SELECT min(at) FILTER (WHERE kind = 'opened') AS opened_at,
        min(at) FILTER (WHERE kind = 'clicked') AS clicked_at,
        min(at) FILTER (WHERE kind = 'converted') AS converted_at
    FROM notifier_engagement WHERE recipient_id = d.recipient AND notification_id = d.notification
) AS engaged
ORDER BY recipient, notification, channel, address

-- name: after_key
-- With a test of `day` too, a table without statistics would look small enough to sort whole.
SELECT recipient, notification, channel, address, status, reason, claimed_at, message_id,
    chunk, template
FROM THE_DAY
WHERE (recipient, notification, channel, address)
    > (%(recipient)s, %(notification)s, %(channel)s, %(address)s)
ORDER BY recipient, notification, channel, address LIMIT %(limit)s

-- name: of_people
-- OFFSET 0 keeps this one index probe per person, whatever the statistics say.
SELECT own.* FROM unnest(%(people)s::bigint[]) AS person (id)
CROSS JOIN LATERAL (
    SELECT recipient, notification, channel, address, status, reason, claimed_at, message_id,
        chunk, template
    FROM THE_DAY WHERE recipient = person.id AND notification = %(notification)s
    OFFSET 0
) AS own
