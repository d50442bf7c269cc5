-- name: heads, prepared
-- Hops through the index from each stream to the next, however many rows each has. Only in a known
-- stream can it jump straight to `since`, so each is probed by itself, and the hops cover the gaps.
WITH RECURSIVE head AS (
    SELECT known.stream, known.gap_end, (
        SELECT due_at FROM notifier_pending
        WHERE queue = %(queue)s AND lease_id IS NULL AND stream = known.stream AND due_at >= %(since)s
        ORDER BY due_at LIMIT 1
    )
    FROM unnest(%(known)s::bigint[], %(gap_ends)s::bigint[]) AS known (stream, gap_end)
    UNION ALL
    SELECT next.stream, head.gap_end, next.due_at FROM head CROSS JOIN LATERAL (
        SELECT stream, due_at FROM notifier_pending
        WHERE queue = %(queue)s AND lease_id IS NULL AND due_at >= %(since)s
            AND stream > head.stream AND stream < head.gap_end
        ORDER BY stream, due_at LIMIT 1
    ) AS next
)
SELECT stream, due_at FROM head
WHERE due_at <= statement_timestamp() + %(within)s * interval '1 second'
