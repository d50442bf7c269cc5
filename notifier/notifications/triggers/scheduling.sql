-- name: link, prepared
INSERT INTO notifier_triggeredmessage (
    notification_id, recipient_id, type_id, revision, event_at, due_at
)
SELECT id, recipient, %(type)s, %(revision)s, event_at, due_at
FROM json_to_recordset(%(rows)s::json)
    AS given (id bigint, recipient bigint, event_at timestamptz, due_at timestamptz)
ON CONFLICT (notification_id) DO UPDATE SET event_at = excluded.event_at, due_at = excluded.due_at

-- name: move, prepared
WITH moved AS (
    UPDATE notifier_notification n
    SET idempotency_key = given.key, data = given.data, traceparent = given.traceparent,
        send_at = given.send_at, expires_at = given.expires_at,
        day = (given.send_at AT TIME ZONE 'UTC')::date,
        channels = %(channels)s::smallint[], template_version_id = %(template_version)s
    FROM jsonb_to_recordset(%(rows)s::jsonb) AS given (
        id bigint, key text, data jsonb, traceparent text, send_at timestamptz,
        expires_at timestamptz, work jsonb
    )
    WHERE n.id = given.id
    RETURNING n.id, n.recipient_id, given.work
), first_rows AS (
    SELECT id AS notification_id, recipient_id, %(stream)s::bigint AS stream, work.*
    FROM moved, jsonb_to_recordset(moved.work) AS work (
        kind smallint, channel smallint, queue text, due_at timestamptz
    )
)
{insert_pending}
