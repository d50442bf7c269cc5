-- name: add_provider_messages, prepared
INSERT INTO notifier_providermessage (
    recipient_id, notification_id, channel, address_id, day, attempt, message_id, sender, segments
)
SELECT (m->>0)::bigint, (m->>1)::bigint, (m->>2)::int, (m->>3)::bigint, (m->>4)::date,
    (m->>5)::int, m->>6, m->>7, (m->>8)::int
FROM json_array_elements(%(rows)s::json) AS m
