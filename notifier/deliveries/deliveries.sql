-- name: find
-- OFFSET 0 keeps this one index probe per person, whatever the statistics say.
SELECT {columns}
FROM unnest(%(recipients)s::bigint[], %(notifications)s::bigint[]) AS wanted (person, id)
CROSS JOIN LATERAL (
    SELECT {columns} FROM notifier_delivery
    WHERE recipient = wanted.person AND notification = wanted.id AND day = %(day)s
    OFFSET 0
) AS d

-- name: of_recipient
SELECT {columns} FROM notifier_delivery
WHERE recipient = %(recipient)s AND notification = ANY(%(notifications)s::bigint[])
    AND day = ANY(%(days)s::date[])
ORDER BY notification DESC, claimed_at, channel, address

-- name: lock
SELECT {columns} FROM notifier_delivery
WHERE (recipient, notification, channel, address, day)
    = (%(recipient)s, %(notification)s, %(channel)s, %(address)s, %(day)s)
FOR UPDATE

-- name: store
UPDATE notifier_delivery
SET status = %(status)s, reason = %(reason)s, attempts = %(attempts)s, resend = %(resend)s,
    confirmed = %(confirmed)s, message_id = %(message_id)s
WHERE (recipient, notification, channel, address, day)
    = (%(recipient)s, %(notification)s, %(channel)s, %(address)s, %(day)s)

-- name: tell_of_update
-- Until a notification has finished, its first callback is still to come. A digest's news is
-- for the callers of its events.
INSERT INTO notifier_callback (caller_id, notification_id, recipient_id, kind)
SELECT caller_id, id, recipient_id, 'notification.updated' FROM notifier_notification
WHERE id = ANY(%(notification)s::bigint || ARRAY(
        SELECT notification_id FROM notifier_digestevent
        WHERE digest_id = %(notification)s AND left_out = {Reason.NONE}
    )) AND finished_at IS NOT NULL
    AND (SELECT callback_url <> '' FROM notifier_caller WHERE id = caller_id)

-- name: mark_stale
UPDATE notifier_chunk SET stale = true
WHERE id IN (
    SELECT id FROM notifier_chunk WHERE id = ANY(%(chunks)s::int[]) ORDER BY id FOR NO KEY UPDATE
)
