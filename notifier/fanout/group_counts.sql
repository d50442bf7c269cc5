-- name: recount
-- A person counts once, in the fan-out that made their delivery. Those with the same template and
-- fate are added up first, so that a group is looked up a few times and not for each person.
WITH best AS (
    SELECT DISTINCT ON (recipient) chunk, template, account, status, reason,
        status IN ({Status.SENT}, {Status.DELIVERED}) AS is_sent
    FROM notifier_delivery
    WHERE recipient = ANY(ARRAY(SELECT unnest(members) FROM notifier_chunk WHERE id = %(chunk)s))
        AND notification = %(notification)s AND day = %(day)s
    ORDER BY recipient, is_sent DESC, account DESC, reason = {Reason.HOLDOUT} DESC, chunk DESC
), alike AS MATERIALIZED (
    SELECT chunk, template, account, status, reason, count(*) AS people,
        count(*) FILTER (WHERE is_sent) AS sent
    FROM best GROUP BY chunk, template, account, status, reason
), by_group AS (
    SELECT {group} AS number, sum(people) AS people, sum(sent) AS sent FROM alike d
    WHERE (SELECT fanout_id FROM notifier_chunk WHERE id = d.chunk)
        = (SELECT fanout_id FROM notifier_chunk WHERE id = %(chunk)s)
    GROUP BY 1
)
UPDATE notifier_chunk SET groups = (
    SELECT jsonb_object_agg(number, ARRAY[people, sent]) FROM by_group WHERE number IS NOT NULL
)
WHERE id = %(chunk)s

-- name: totals
SELECT key::int, sum((value -> 0)::int), sum((value -> 1)::int)
FROM notifier_chunk c, jsonb_each(c.groups)
WHERE c.fanout_id = ANY(ARRAY(
    SELECT id FROM notifier_fanout WHERE notification_id = %(notification)s
))
GROUP BY key
