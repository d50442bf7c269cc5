-- name: now
SELECT statement_timestamp()

-- name: rewind_chunks
UPDATE notifier_chunk SET not_before = statement_timestamp()
WHERE state = {ChunkState.WAITING}
    AND not_before BETWEEN statement_timestamp() AND %(before)s

-- name: rewind_fanouts
UPDATE notifier_fanout
SET starts_at = least(starts_at, statement_timestamp()),
    paced_until = least(paced_until, statement_timestamp())
WHERE closed_at IS NULL AND starts_at <= %(before)s
