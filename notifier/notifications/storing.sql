-- name: insert, prepared
-- One statement, so that the usual request needs no transaction around it.
WITH given AS (
    SELECT * FROM jsonb_to_recordset(%(rows)s::jsonb) AS n (
        idempotency_key text, recipient bigint, type smallint, fingerprint text, template_version int,
        secret bool, channels smallint[], data jsonb, day date, send_at timestamptz,
        expires_at timestamptz, origin jsonb, locale text, attachment_bytes int,
        metadata jsonb, traceparent text, kind smallint, stream bigint, work jsonb
    )
), inserted AS (
    INSERT INTO notifier_notification (
        caller_id, idempotency_key, recipient_id, type_id, fingerprint, template_version_id, secret,
        channels, data, day, send_at, expires_at, origin, locale, attachment_bytes, metadata,
        traceparent, kind
    )
    SELECT %(caller)s, idempotency_key, recipient, type, fingerprint, template_version, secret, channels,
        data, day, send_at, expires_at, origin, locale, attachment_bytes, metadata, traceparent, kind
    FROM given
    -- Waits out an erasure in progress, which would otherwise fail the whole batch at commit.
    CROSS JOIN LATERAL (SELECT FROM notifier_recipient WHERE id = recipient FOR KEY SHARE) AS alive
    ON CONFLICT (idempotency_key, recipient_id, type_id, caller_id) DO NOTHING
    RETURNING id, fingerprint, CASE WHEN kind <> {NotificationKind.DIGEST_ITEM} THEN send_at END,
        idempotency_key, recipient_id AS recipient, type_id AS type
), first_rows AS (
    SELECT id AS notification_id, recipient AS recipient_id, stream, work.*
    FROM inserted JOIN given USING (idempotency_key, recipient, type),
        jsonb_to_recordset(given.work) AS work (
            kind smallint, channel smallint, queue text, due_at timestamptz
        )
), queued AS ({insert_pending})
TABLE inserted

-- name: find, prepared
SELECT n.*, k.*
FROM json_to_recordset(%(rows)s::json) AS k (idempotency_key text, recipient bigint, type smallint)
CROSS JOIN LATERAL (
    SELECT id, fingerprint, CASE WHEN kind <> {NotificationKind.DIGEST_ITEM} THEN send_at END
    FROM notifier_notification
    WHERE (idempotency_key, recipient_id, type_id, caller_id)
        = (k.idempotency_key, k.recipient, k.type, %(caller)s)
    LIMIT 1
) AS n
