-- name: owners
-- OFFSET 0 keeps this one index probe per spelling, whatever the statistics say.
SELECT a.recipient_id, a.channel, a.state
FROM unnest(%(spellings)s::text[]) AS wanted (value)
CROSS JOIN LATERAL (
    SELECT recipient_id, channel, state FROM notifier_address
    WHERE lower(value) = wanted.value AND channel IN ({channels.WITH_ONE_ADDRESS})
    OFFSET 0
) AS a
GROUP BY 1, 2, 3 ORDER BY a.state, a.recipient_id LIMIT %(limit)s
