-- name: acquire
-- One statement, so that a worker that freezes cannot keep the row locked.
WITH bucket AS (
    SELECT open_until > now AS circuit_open, open_until, now, start, CASE
        WHEN used_until < now THEN 1
        ELSE least(%(depth)s, tokens + greatest(0, extract(epoch FROM now - start)) * %(refill)s)
    END AS tokens
    FROM (
        SELECT tokens, filled_at, used_until, open_until FROM notifier_standbybucket
        WHERE account_id = %(account)s FOR UPDATE
    ) AS stored,
    LATERAL (SELECT clock_timestamp() AS now OFFSET 0) AS clock,
    LATERAL (
        SELECT greatest(open_until, CASE
            WHEN used_until < now THEN now + %(notice)s * interval '1 second'
            -- It is further ahead only if the clock has stepped back.
            ELSE least(filled_at, now + %(notice)s * interval '1 second')
        END) AS start
    ) AS refilling
), granted AS (
    SELECT count(*) AS messages, coalesce(max(spent), 0) AS units
    FROM bucket, unnest(%(spent)s::int[], %(needed)s::float[]) AS message (spent, needed)
    WHERE start <= now AND needed <= tokens
), saved AS (
    UPDATE notifier_standbybucket
    SET tokens = bucket.tokens - units, filled_at = greatest(start, now),
        used_until = now + %(in_use)s * interval '1 second'
    FROM bucket, granted WHERE account_id = %(account)s
), made AS (
    INSERT INTO notifier_standbybucket (account_id, tokens, filled_at, used_until, open_until, failures)
    SELECT %(account)s, 0, 'epoch', 'epoch', 'epoch', 0 WHERE NOT EXISTS (SELECT FROM bucket)
    ON CONFLICT DO NOTHING
)
SELECT messages, greatest(0.02, extract(epoch FROM start - now), (1 - tokens + units) / %(refill)s)::float,
    coalesce(circuit_open, false)
FROM granted LEFT JOIN bucket ON true

-- name: report
UPDATE notifier_standbybucket
SET failures = CASE WHEN %(answered)s > 0 THEN 0 ELSE failures + %(failed)s END,
    open_until = greatest(open_until, statement_timestamp() + interval '1 second' * greatest(
        %(pause)s,
        CASE WHEN %(answered)s = 0 AND failures + %(failed)s >= %(threshold)s AND %(failed)s > 0
            THEN %(rest)s END
    ))
WHERE account_id = %(account)s AND used_until > statement_timestamp() - interval '1 minute'
