-- name: own_addresses, prepared
SELECT person.id, own.* FROM unnest(%(recipients)s::bigint[]) AS person (id) CROSS JOIN LATERAL (
    SELECT kind, value, verified FROM (
        SELECT kind, state, value, verified FROM notifier_address WHERE recipient_id = person.id OFFSET 0
    ) AS a
    WHERE state = {AddressState.ACTIVE} AND kind IN ({channels.ONE_PER_PERSON})
) AS own

-- name: hold, prepared
-- In key order, so that two overlapping batches cannot deadlock. A period that has counted nothing
-- has not begun.
INSERT INTO notifier_limitcounter AS c (key, used, resets_at)
SELECT DISTINCT ON (1) r->>0, 0, statement_timestamp() + (r->>1)::int * interval '1 second'
FROM json_array_elements(%(rows)s::json) AS r ORDER BY 1
ON CONFLICT (key) DO UPDATE SET
    used = CASE WHEN c.resets_at <= clock_timestamp() THEN 0 ELSE c.used END,
    resets_at = CASE
        WHEN c.resets_at <= clock_timestamp() OR c.used = 0 THEN excluded.resets_at ELSE c.resets_at
    END
RETURNING key, used, extract(epoch FROM resets_at - clock_timestamp())::float

-- name: save, prepared
INSERT INTO notifier_limitcounter (key, used, resets_at)
SELECT r->>0, (r->>1)::int, statement_timestamp() FROM json_array_elements(%(rows)s::json) AS r
ON CONFLICT (key) DO UPDATE SET used = excluded.used

-- name: remove_lapsed
DELETE FROM notifier_limitcounter WHERE key = ANY(ARRAY(
    SELECT key FROM notifier_limitcounter WHERE resets_at < statement_timestamp()
    LIMIT %(limit)s FOR UPDATE SKIP LOCKED
))
