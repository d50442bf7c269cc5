-- name: extend
-- A block's rows differ only in their hashes, so any of them serves as the pattern.
INSERT INTO notifier_block (recipient_id, digest, category, reason, until, source, created_at)
SELECT (r->>0)::bigint, r->>1, category, reason, until, source, created_at
FROM json_array_elements(%(rows)s::json) AS r CROSS JOIN LATERAL (
    SELECT DISTINCT ON (category) *, digest = r->>1 AS is_covered FROM notifier_block
    WHERE recipient_id = (r->>0)::bigint ORDER BY category, is_covered DESC
) AS block
WHERE NOT is_covered
