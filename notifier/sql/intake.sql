-- name: types
SELECT * FROM notifier_notificationtype WHERE key = ANY(%(keys)s)

-- name: people
SELECT user_id, id, locale, attributes FROM notifier_recipient WHERE user_id = ANY(%(user_ids)s)

-- name: insert
INSERT INTO notifier_notification (
    caller_id, idempotency_key, recipient_id, type_id, fingerprint, wording_id, secret, channels,
    data, day, send_at, expires_at
)
SELECT %(caller)s, n.*
FROM jsonb_to_recordset(%(rows)s::jsonb) AS n (
    idempotency_key text, recipient bigint, type smallint, fingerprint text, wording int,
    secret bool, channels smallint[], data jsonb, day date, send_at timestamptz,
    expires_at timestamptz
)
-- Waits out an erasure in progress, which would otherwise fail the whole batch at commit.
CROSS JOIN LATERAL (SELECT FROM notifier_recipient WHERE id = n.recipient FOR KEY SHARE) AS alive
ON CONFLICT (idempotency_key, recipient_id, type_id, caller_id) DO NOTHING
RETURNING id, fingerprint, idempotency_key, recipient_id, type_id

-- name: add_pending
INSERT INTO notifier_pending (
    notification_id, recipient_id, channel, address_id, queue, due_at, fallback
)
SELECT * FROM json_to_recordset(%(rows)s::json) AS p (
    notification bigint, recipient bigint, channel smallint, address bigint, queue text,
    due_at timestamptz, fallback bool
)

-- name: find
SELECT n.id, n.fingerprint, k.*
FROM json_to_recordset(%(rows)s::json) AS k (idempotency_key text, recipient bigint, type smallint)
CROSS JOIN LATERAL (
    SELECT id, fingerprint FROM notifier_notification
    WHERE (idempotency_key, recipient_id, type_id, caller_id)
        = (k.idempotency_key, k.recipient, k.type, %(caller)s)
    LIMIT 1
) AS n
