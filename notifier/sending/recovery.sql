-- name: lapsed_leases, prepared
SELECT id FROM notifier_lease l WHERE expires_at < statement_timestamp() AND (
    %(queue)s = '' OR %(queue)s = (SELECT queue FROM notifier_pending WHERE lease_id = l.id LIMIT 1)
)
ORDER BY id

-- name: end_lapsed_lease
DELETE FROM notifier_lease WHERE id = (
    SELECT id FROM notifier_lease WHERE id = %(lease)s AND expires_at < statement_timestamp()
    FOR UPDATE SKIP LOCKED
)
RETURNING preparing

-- name: free_chunk
-- One that keeps losing its workers waits longer each time, and leaves its place to other fan-outs.
UPDATE notifier_chunk
SET lease_id = NULL, state = {ChunkState.WAITING}, stale = true, lapses = lapses + 1,
    crashed_on = array_remove(crashed_on || %(preparing)s::bigint, NULL),
    not_before = CASE
        WHEN lapses < 3 THEN not_before
        ELSE statement_timestamp() + least(lapses, 300) * interval '1 second'
    END
WHERE lease_id = %(lease)s
