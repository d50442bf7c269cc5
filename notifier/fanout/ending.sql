-- name: expire
UPDATE notifier_fanout f SET state = {FanoutState.EXPIRED}
FROM notifier_notification n
WHERE n.id = f.notification_id AND f.closed_at IS NULL AND f.state = {FanoutState.RUNNING}
    AND n.expires_at <= statement_timestamp()

-- name: hurry_stopped
-- A call that was under way when its fan-out stopped may have scheduled a retry since.
WITH hurried AS (
    UPDATE notifier_pending SET due_at = statement_timestamp()
    WHERE id = ANY(ARRAY(
        SELECT p.id FROM notifier_fanout f
        JOIN notifier_pending p ON p.notification_id = f.notification_id AND p.fanout_id = f.id
        WHERE f.closed_at IS NULL AND f.state <> {FanoutState.RUNNING}
            AND p.lease_id IS NULL AND p.due_at > statement_timestamp()
        LIMIT 10000 FOR UPDATE OF p SKIP LOCKED
    ))
    RETURNING queue
)
SELECT DISTINCT queue FROM hurried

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
