-- name: write, prepared
WITH given AS MATERIALIZED (
    SELECT * FROM ROWS FROM (
        unnest(%(recipients)s::bigint[]), unnest(%(notifications)s::bigint[]),
        unnest(%(types)s::smallint[]), json_array_elements_text(%(digests)s::json),
        json_array_elements_text(%(own_parts)s::json)
    ) AS given (recipient, notification, type, digest, own_parts)
), texts AS (
    -- In key order, so that two chunks with the same texts take turns and cannot deadlock.
    INSERT INTO notifier_inboxtext (day, notification, digest, parts)
    SELECT %(day)s, (t->>0)::bigint, (t->>1)::bigint, t->>2
    FROM json_array_elements(%(texts)s::json) AS t ORDER BY 2, 3
    ON CONFLICT DO NOTHING
)
INSERT INTO notifier_inboxitem (recipient, notification, type, day, shared_text, own_parts)
SELECT recipient, notification, type, %(day)s, digest::bigint, own_parts
FROM given ORDER BY notification, recipient
