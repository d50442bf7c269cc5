-- name: deliveries
-- Each person's [fan-out, status, variables], in the order in which they were sent.
SELECT given.id, sent.deliveries
FROM unnest(%(recipients)s::bigint[]) AS given (id)
CROSS JOIN LATERAL (
    SELECT string_agg(concat(
        '[', coalesce((SELECT fanout_id FROM notifier_chunk WHERE id = d.chunk), 0), ',',
        status, ',', coalesce(variables, 'null'), ']'
    ), ',' ORDER BY claimed_at) AS deliveries
    FROM notifier_delivery d
    WHERE recipient = given.id AND notification = ANY(%(notifications)s::bigint[])
        AND day = ANY(%(days)s::date[]) AND channel = %(channel)s
) AS sent
WHERE sent.deliveries IS NOT NULL
