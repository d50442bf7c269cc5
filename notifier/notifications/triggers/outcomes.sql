-- name: record, prepared
UPDATE notifier_triggeredmessage SET state = given.state
FROM unnest(%(ids)s::bigint[], %(states)s::smallint[]) AS given (id, state)
WHERE notification_id = given.id

-- name: forget_late_stops, prepared
-- A stop that came after the claim stopped nothing, so history must not name it.
UPDATE notifier_notification SET origin = origin - 'stopReason' - 'stoppedBy'
WHERE id = ANY(%(ids)s::bigint[]) AND origin ? 'stopReason'

-- name: note_first_sends, prepared
-- In key order, so that two workers cannot deadlock.
INSERT INTO notifier_firstsend (recipient_id, type_id, at)
SELECT recipient_id, type_id, statement_timestamp() FROM notifier_triggeredmessage
WHERE notification_id = ANY(%(ids)s::bigint[]) ORDER BY 1, 2
ON CONFLICT DO NOTHING

-- name: already_sent, prepared
SELECT recipient, type
FROM unnest(%(recipients)s::bigint[], %(types)s::smallint[]) AS wanted (recipient, type)
WHERE EXISTS (
    SELECT FROM notifier_firstsend WHERE recipient_id = recipient AND type_id = type OFFSET 0
)

-- name: counts
-- It reads only the index. Those of a changed trigger are stopped, though the tick has yet to say so.
SELECT t.id, CASE
    WHEN state = {TriggerState.WAITING} AND revision < t.trigger_revision THEN {TriggerState.STOPPED}
    ELSE state
END, count
FROM notifier_notificationtype t CROSS JOIN LATERAL (
    SELECT state, revision, count(*) FROM notifier_triggeredmessage WHERE type_id = t.id GROUP BY 1, 2
) AS own
WHERE t.id = ANY(%(types)s::smallint[])
