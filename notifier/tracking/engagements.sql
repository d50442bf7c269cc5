-- name: report
-- In key order, so that two batches cannot deadlock. Holding the recipient keeps an erasure from
-- passing over the new row.
WITH counted AS (
    SELECT act.recipient, act.notification, act.first, act.last, n.day
    FROM (
        SELECT recipient, notification, min(at) AS first, max(at) AS last
        FROM unnest(%(recipients)s::bigint[], %(notifications)s::bigint[], %(times)s::timestamptz[])
            AS given (recipient, notification, at)
        GROUP BY 1, 2 ORDER BY 1, 2
    ) AS act
    CROSS JOIN LATERAL (
        SELECT day FROM notifier_notification WHERE id = act.notification
            AND kind <> {NotificationKind.TEST} OFFSET 0
    ) AS n
    CROSS JOIN LATERAL (
        SELECT FROM notifier_recipient WHERE id = act.recipient OFFSET 0 FOR KEY SHARE
    ) AS r
    WHERE EXISTS (
        SELECT FROM notifier_delivery
        WHERE recipient = act.recipient AND notification = act.notification AND day = n.day
            AND attempts > 0
            AND status NOT IN
                ({Status.FAILED}, {Status.SKIPPED}, {Status.EXPIRED}, {Status.CANCELLED})
        OFFSET 0
    )
), clicked AS (
    INSERT INTO notifier_lastclick AS click (recipient_id, at)
    SELECT recipient, max(last) FROM counted WHERE %(kind)s::text = 'clicked' GROUP BY 1 ORDER BY 1
    ON CONFLICT (recipient_id) DO UPDATE SET at = greatest(click.at, excluded.at)
)
INSERT INTO notifier_engagement (recipient_id, notification_id, kind, at, day)
SELECT recipient, notification, %(kind)s::text, first, day FROM counted
ON CONFLICT DO NOTHING

-- name: convert
INSERT INTO notifier_engagement (recipient_id, notification_id, kind, at, day)
SELECT recipient, notification, %(kind)s, min(at),
    (SELECT day FROM notifier_notification WHERE id = notification)
FROM unnest(%(recipients)s::bigint[], %(notifications)s::bigint[], %(times)s::timestamptz[])
    AS given (recipient, notification, at)
GROUP BY 1, 2
ON CONFLICT DO NOTHING

-- name: take_uncounted
UPDATE notifier_engagement SET counted = true WHERE id = ANY(ARRAY(
    SELECT id FROM notifier_engagement WHERE NOT counted
    ORDER BY id LIMIT %(limit)s FOR UPDATE SKIP LOCKED
))
RETURNING recipient_id, notification_id, day, kind
