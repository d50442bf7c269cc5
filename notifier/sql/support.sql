-- name: owners
-- OFFSET 0 keeps this one index probe per spelling, whatever the statistics say.
SELECT a.recipient_id, a.channel, a.state
FROM unnest(%(spellings)s::text[]) AS wanted (value)
CROSS JOIN LATERAL (
    SELECT * FROM notifier_address
    WHERE lower(value) = wanted.value AND channel IN ({Channel.EMAIL}, {Channel.SMS})
    OFFSET 0
) AS a
GROUP BY 1, 2, 3 ORDER BY a.state, a.recipient_id LIMIT %(limit)s

-- name: sends_from
-- Fan-outs are few, so they lead to their notifications, which are not indexed by origin.
SELECT n.id
FROM (SELECT DISTINCT notification_id FROM notifier_fanout) AS f
CROSS JOIN LATERAL (
    SELECT id, origin FROM notifier_notification WHERE id = f.notification_id OFFSET 0
) AS n
WHERE %(origin)s IN (SELECT value FROM jsonb_each_text(n.origin))
ORDER BY n.id DESC LIMIT %(limit)s
