-- name: heads, prepared
-- Hops through the index from each stream to the next, however many rows each has.
WITH RECURSIVE head AS (
    SELECT -1::bigint AS stream, NULL::timestamptz AS due_at
    UNION ALL
    SELECT next.stream, next.due_at FROM head CROSS JOIN LATERAL (
        SELECT stream, due_at FROM notifier_pending
        WHERE queue = %(queue)s AND lease_id IS NULL AND stream > head.stream AND due_at >= %(since)s
        ORDER BY stream, due_at LIMIT 1
    ) AS next
)
SELECT stream, due_at FROM head
WHERE due_at <= statement_timestamp() + %(within)s * interval '1 second'
