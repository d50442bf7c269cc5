-- name: owners
-- OFFSET 0 keeps this one index probe per spelling, whatever the statistics say.
SELECT a.recipient_id, a.kind, a.state
FROM unnest(%(spellings)s::text[]) AS wanted (value)
CROSS JOIN LATERAL (
    SELECT recipient_id, kind, state FROM notifier_address
    WHERE lower(value) = wanted.value AND kind IN ({channels.ONE_PER_PERSON})
    OFFSET 0
) AS a
GROUP BY 1, 2, 3 ORDER BY a.state, a.recipient_id LIMIT %(limit)s
