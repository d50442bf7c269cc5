-- name: start_chunk, prepared
WITH chunk AS (
    SELECT id, worked_at IS NULL AND NOT EXISTS (
        SELECT FROM notifier_fanout own JOIN notifier_fanout other USING (notification_id, channel)
        WHERE own.id = fanout_id AND other.id <> own.id
    ) AS untouched
    FROM notifier_chunk WHERE id = %(chunk)s AND state = {ChunkState.QUEUED}
    FOR NO KEY UPDATE
), lease AS (
    INSERT INTO notifier_lease (expires_at)
    SELECT statement_timestamp() + %(seconds)s::float * interval '1 second' FROM chunk
    RETURNING id
)
UPDATE notifier_chunk c
SET state = {ChunkState.RUNNING}, lease_id = lease.id, worked_at = statement_timestamp()
FROM chunk, lease WHERE c.id = chunk.id
RETURNING lease.id, c.fanout_id, c.after, c.through, chunk.untouched, c.lapses, c.crashed_on

-- name: split_chunk
WITH old AS (
    SELECT id, fanout_id, through, members, worked_at FROM notifier_chunk
    WHERE id = %(chunk)s AND lease_id = %(lease)s FOR NO KEY UPDATE
), head AS (
    UPDATE notifier_chunk
    SET through = %(at)s, members = ARRAY(SELECT m FROM unnest(members) m WHERE m <= %(at)s)
    WHERE id = (SELECT id FROM old)
)
INSERT INTO notifier_chunk (
    fanout_id, after, through, state, worked_at, members, stale, size, sent, failed, unknown,
    skipped, not_reached, reasons
)
SELECT fanout_id, %(at)s, through, {ChunkState.WAITING},
    CASE WHEN cardinality(members) > 0 THEN worked_at END,
    ARRAY(SELECT m FROM unnest(members) m WHERE m > %(at)s), false, %(size)s, 0, 0, 0, 0, 0, '{}'
FROM old

-- name: note_members
UPDATE notifier_chunk
SET members = CASE
    WHEN cardinality(members) = 0 THEN given.ids
    WHEN members = given.ids THEN members
    ELSE ARRAY(SELECT unnest(members) UNION SELECT unnest(given.ids) ORDER BY 1)
END
FROM (SELECT %(members)s::bigint[] AS ids) AS given
WHERE id = %(chunk)s AND lease_id = %(lease)s

-- name: free_worker
UPDATE notifier_chunk SET state = {ChunkState.CLOSING}, stale = true
WHERE id = %(chunk)s AND lease_id = %(lease)s
