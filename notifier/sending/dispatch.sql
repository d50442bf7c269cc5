-- name: note_outage
INSERT INTO notifier_deliveryevent (
    recipient_id, notification_id, channel, address_id, day, kind, status, reason, account, detail
)
SELECT recipient, notification, channel, address, day, 'outage', {Status.PENDING}, {Reason.NONE}, '',
    %(detail)s
FROM (
    SELECT (k->>0)::bigint, (k->>1)::bigint, (k->>2)::smallint, (k->>3)::bigint, (k->>4)::date
    FROM json_array_elements(%(keys)s::json) AS k
) AS waiting (recipient, notification, channel, address, day)
WHERE NOT EXISTS (
    SELECT FROM notifier_deliveryevent e
    WHERE recipient_id = recipient AND notification_id = notification
        AND e.channel = waiting.channel AND address_id = address AND kind = 'outage'
    OFFSET 0
)
