-- name: without_delivery
-- OFFSET 0 keeps these index probes, whatever the statistics say.
SELECT id FROM unnest(%(recipients)s::bigint[]) AS wanted (id) WHERE NOT EXISTS (
    SELECT FROM notifier_delivery
    WHERE recipient = wanted.id AND notification = %(notification)s AND day = %(day)s OFFSET 0
)

-- name: passed
SELECT c.after, c.through FROM notifier_fanout f JOIN notifier_chunk c ON c.fanout_id = f.id
WHERE f.notification_id = %(notification)s AND c.state = {ChunkState.DONE} ORDER BY c.after
