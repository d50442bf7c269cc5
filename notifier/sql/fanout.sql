-- name: try_lock_planning
SELECT pg_try_advisory_xact_lock(hashtext('planning'), %(fanout)s)

-- name: lock_queue
SELECT pg_advisory_xact_lock(hashtext('release'), hashtext(%(queue)s))

-- name: release_next
-- The fan-out with the fewest chunks under way goes first, then the one that has waited longest.
-- Returns the chunk, and whether it took the last place.
WITH open AS MATERIALIZED (
    SELECT f.*, (
        SELECT count(*) FROM notifier_chunk
        WHERE fanout_id = f.id AND state IN ({ChunkState.QUEUED}, {ChunkState.RUNNING})
    ) AS under_way
    FROM notifier_fanout f WHERE queue = %(queue)s AND closed_at IS NULL
), picked AS (
    SELECT f.id AS fanout, c.id AS chunk
    FROM open f
    JOIN notifier_notification n ON n.id = f.notification_id
    JOIN notifier_notificationtype t ON t.id = n.type_id
    CROSS JOIN LATERAL (
        SELECT id FROM notifier_chunk
        WHERE fanout_id = f.id AND state = {ChunkState.WAITING}
            AND not_before <= statement_timestamp()
        ORDER BY not_before, id LIMIT 1
    ) AS c
    WHERE (SELECT sum(under_way) FROM open) < %(places)s
        AND f.state = {FanoutState.RUNNING} AND NOT n.paused AND NOT t.paused
        AND f.starts_at <= statement_timestamp() AND n.expires_at > statement_timestamp()
        AND f.paced_until <= statement_timestamp() + %(ahead)s * interval '1 second'
        AND coalesce(f.budget, 1) > 0
        -- A stopped run must have let go of its people before its successor looks at them.
        AND NOT EXISTS (
            SELECT FROM notifier_fanout
            WHERE notification_id = n.id AND closed_at IS NULL AND state <> {FanoutState.RUNNING}
        )
    ORDER BY f.under_way, f.released_at NULLS FIRST, f.id LIMIT 1
), noted AS (
    UPDATE notifier_fanout SET released_at = statement_timestamp()
    WHERE id = (SELECT fanout FROM picked)
)
UPDATE notifier_chunk SET state = {ChunkState.QUEUED}, queued_at = statement_timestamp()
WHERE id = (SELECT chunk FROM picked)
RETURNING id, (SELECT sum(under_way) FROM open) + 1 >= %(places)s

-- name: requeue
UPDATE notifier_chunk SET state = {ChunkState.WAITING}
WHERE state = {ChunkState.QUEUED}
    AND queued_at < statement_timestamp() - %(seconds)s * interval '1 second'

-- name: start_chunk
WITH chunk AS (
    SELECT id, worked_at IS NULL AND NOT EXISTS (
        SELECT FROM notifier_fanout own JOIN notifier_fanout other USING (notification_id)
        WHERE own.id = fanout_id AND other.id <> own.id
    ) AS untouched
    FROM notifier_chunk WHERE id = %(chunk)s AND state = {ChunkState.QUEUED}
    FOR NO KEY UPDATE
), lease AS (
    INSERT INTO notifier_lease (expires_at)
    SELECT statement_timestamp() + %(seconds)s * interval '1 second' FROM chunk
    RETURNING id
)
UPDATE notifier_chunk c
SET state = {ChunkState.RUNNING}, lease_id = lease.id, worked_at = statement_timestamp()
FROM chunk, lease WHERE c.id = chunk.id
RETURNING lease.id, c.fanout_id, c.after, c.through, chunk.untouched

-- name: split_chunk
WITH old AS (
    SELECT * FROM notifier_chunk WHERE id = %(chunk)s AND lease_id = %(lease)s FOR NO KEY UPDATE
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

-- name: recount
-- A person's standing is their best delivery's rank, with its reason in the last two digits.
WITH best AS (
    SELECT min(100 * CASE
        WHEN status IN ({Status.SENT}, {Status.DELIVERED}) THEN 1
        WHEN status IN ({Status.PENDING}, {Status.SENDING}) THEN 2
        WHEN status = {Status.UNKNOWN} THEN 3
        WHEN status = {Status.FAILED} THEN 4
        WHEN status = {Status.SKIPPED} THEN 5
        ELSE 6
    END + reason) AS standing
    FROM notifier_delivery
    WHERE recipient = ANY(ARRAY(SELECT unnest(members) FROM notifier_chunk WHERE id = %(chunk)s))
        AND notification = %(notification)s AND day = %(day)s
    GROUP BY recipient
), standings AS (
    SELECT standing / 100 AS rank, mod(standing, 100) AS reason, count(*) AS people
    FROM best GROUP BY standing
), totals AS (
    SELECT coalesce(sum(people), 0) AS people,
        coalesce(sum(people) FILTER (WHERE rank = 1), 0) AS sent,
        coalesce(sum(people) FILTER (WHERE rank = 3), 0) AS unknown,
        coalesce(sum(people) FILTER (WHERE rank = 4), 0) AS failed,
        coalesce(sum(people) FILTER (WHERE rank = 5), 0) AS skipped,
        coalesce(sum(people) FILTER (WHERE rank = 6), 0) AS not_reached
    FROM standings
)
UPDATE notifier_chunk c
SET stale = false, sent = t.sent, unknown = t.unknown, failed = t.failed, skipped = t.skipped,
    not_reached = t.not_reached,
    size = CASE WHEN state = {ChunkState.DONE} THEN t.people ELSE greatest(size, t.people) END,
    reasons = coalesce((
        SELECT jsonb_object_agg(reason, people) FROM (
            SELECT reason, sum(people) AS people FROM standings WHERE rank IN (4, 5) GROUP BY reason
        ) AS by_reason
    ), '{}')
FROM totals t WHERE c.id = %(chunk)s

-- name: counts
-- A fan-out that has stopped will not reach the people of its waiting chunks.
WITH chunks AS (
    SELECT size, sent, failed, unknown, skipped, reasons, CASE
        WHEN f.state IN ({FanoutState.EXPIRED}, {FanoutState.CANCELLED})
            AND c.state IN ({ChunkState.WAITING}, {ChunkState.QUEUED})
        THEN size - sent - failed - unknown - skipped
        ELSE not_reached
    END AS not_reached
    FROM notifier_chunk c JOIN notifier_fanout f ON f.id = c.fanout_id
    WHERE c.fanout_id = ANY(%(fanouts)s::int[])
)
SELECT sum(size), sum(sent), sum(failed), sum(unknown), sum(skipped), sum(not_reached), (
    SELECT json_object_agg(key, people) FROM (
        SELECT key, sum(value::int) AS people FROM chunks, jsonb_each_text(reasons) GROUP BY key
    ) AS by_reason
)
FROM chunks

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
