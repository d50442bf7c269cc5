-- name: outdated, prepared
SELECT * FROM (
    SELECT given.id, CASE
        -- It may have gone in the time that the restore lost. Other types prefer a copy to a loss.
        WHEN state = {TriggerState.WAITING} AND never_twice
            AND due_at <= (SELECT max(noticed_at) FROM notifier_restore) THEN {restored}
        WHEN has_changed THEN {trigger_changed}
        WHEN event IS NOT NULL THEN {unless}
    END AS reason, event
    FROM unnest(%(ids)s::bigint[]) AS given (id)
    CROSS JOIN LATERAL (
        SELECT m.state, m.due_at, m.revision <> t.trigger_revision AS has_changed,
            t.priority = {Priority.BULK} OR t.on_unknown = 'hold' OR t.trigger -> 'once' = 'true'
                AS never_twice,
            (
                SELECT name FROM jsonb_array_elements_text(t.trigger -> 'unless') AS unless (name)
                WHERE m.event_at <= (
                    SELECT at FROM notifier_lastevent
                    WHERE recipient_id = m.recipient_id AND name = unless.name
                )
                LIMIT 1
            ) AS event
        FROM notifier_triggeredmessage m JOIN notifier_notificationtype t ON t.id = m.type_id
        WHERE m.notification_id = given.id OFFSET 0
    ) AS message
) AS judged
WHERE reason IS NOT NULL

-- name: cancel, prepared
UPDATE notifier_notification n
SET cancelled_at = statement_timestamp(),
    finished_at = CASE WHEN given.ends THEN statement_timestamp() END,
    origin = n.origin || jsonb_strip_nulls(jsonb_build_object(
        'stopReason', given.reason, 'stoppedBy', CASE WHEN given.reason = {unless} THEN given.event END
    ))
FROM json_to_recordset(%(rows)s::json) AS given (id bigint, ends bool, reason text, event text)
WHERE n.id = given.id

-- name: of_changed_triggers
-- One probe for each type that has changed, which passes over all the messages that are current.
SELECT notification_id FROM notifier_notificationtype t CROSS JOIN LATERAL (
    SELECT notification_id FROM notifier_triggeredmessage
    WHERE type_id = t.id AND state = {TriggerState.WAITING} AND revision < t.trigger_revision
    ORDER BY revision LIMIT %(limit)s
) AS old
WHERE t.trigger_revision > 0
LIMIT %(limit)s
