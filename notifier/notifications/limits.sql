-- name: hold, prepared
-- It counts the requests ahead, which usually spares a second statement. The rows come in key order,
-- so that two overlapping batches cannot deadlock. A period that has counted nothing has not begun.
INSERT INTO notifier_limitcounter AS c (key, used, resets_at)
SELECT r->>0, (r->>2)::int, statement_timestamp() + (r->>1)::int * interval '1 second'
FROM json_array_elements(%(rows)s::json) AS r
ON CONFLICT (key) DO UPDATE SET
    used = excluded.used + CASE WHEN c.resets_at <= clock_timestamp() THEN 0 ELSE c.used END,
    resets_at = CASE
        WHEN c.resets_at <= clock_timestamp() OR c.used = 0 THEN excluded.resets_at ELSE c.resets_at
    END
RETURNING key, used, extract(epoch FROM resets_at - clock_timestamp())::float

-- name: save
INSERT INTO notifier_limitcounter (key, used, resets_at)
SELECT r->>0, (r->>1)::int, statement_timestamp() FROM json_array_elements(%(rows)s::json) AS r
ON CONFLICT (key) DO UPDATE SET used = excluded.used

-- name: remove_lapsed
DELETE FROM notifier_limitcounter WHERE key = ANY(ARRAY(
    SELECT key FROM notifier_limitcounter WHERE resets_at < statement_timestamp()
    LIMIT %(limit)s FOR UPDATE SKIP LOCKED
))
