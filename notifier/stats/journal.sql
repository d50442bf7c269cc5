-- name: add
INSERT INTO notifier_statsjournal (day, type, channel, account, metric, reason, value)
VALUES (
    (statement_timestamp() AT TIME ZONE 'UTC')::date, %(type)s, %(channel)s,
    coalesce((SELECT id FROM notifier_account WHERE name = %(account)s), 0), %(metric)s, 0, 1
)

-- name: roll_up
-- Returns how many entries it took. It writes in key order, so that two ticks cannot deadlock.
WITH taken AS (
    DELETE FROM notifier_statsjournal WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM notifier_statsjournal LIMIT %(limit)s FOR UPDATE SKIP LOCKED
    ))
    RETURNING *
), added AS (
    INSERT INTO notifier_dailycount AS c (
        day, type, channel, account, has_receipts, metric, reason, value
    )
    SELECT day, type, channel, account, coalesce(has_receipts, false), counted.metric, reason,
        sum(counted.value)
    FROM taken
    LEFT JOIN json_to_recordset(%(accounts)s::json)
        AS terms (id smallint, has_receipts bool, price numeric, unit smallint) ON id = account
    CROSS JOIN LATERAL (VALUES
        (metric, value), ({Metric.COST}, CASE WHEN metric = unit THEN value * price END)
    ) AS counted (metric, value)
    GROUP BY 1, 2, 3, 4, 5, 6, 7 HAVING sum(counted.value) <> 0
    ORDER BY 1, 2, 3, 4, 5, 6, 7
    ON CONFLICT (day, type, channel, account, has_receipts, metric, reason)
    DO UPDATE SET value = c.value + excluded.value
)
SELECT count(*) FROM taken
