-- name: expire
UPDATE notifier_fanout f SET state = {FanoutState.EXPIRED}
FROM notifier_notification n
WHERE n.id = f.notification_id AND f.closed_at IS NULL AND f.state = {FanoutState.RUNNING}
    AND n.expires_at <= statement_timestamp()

-- name: close
UPDATE notifier_fanout f
SET closed_at = statement_timestamp(),
    state = CASE WHEN state = {FanoutState.RUNNING} THEN {FanoutState.FINISHED} ELSE state END
WHERE closed_at IS NULL AND planned
    AND NOT EXISTS (
        SELECT FROM notifier_chunk WHERE fanout_id = f.id
            AND state IN ({ChunkState.QUEUED}, {ChunkState.RUNNING}, {ChunkState.CLOSING})
    )
    AND (state <> {FanoutState.RUNNING} OR NOT EXISTS (
        SELECT FROM notifier_chunk WHERE fanout_id = f.id AND state = {ChunkState.WAITING}
    ))
    AND NOT EXISTS (SELECT FROM notifier_chunk WHERE fanout_id = f.id AND stale)
    AND NOT EXISTS (
        SELECT FROM notifier_pending WHERE notification_id = f.notification_id AND fanout_id = f.id
    )
