-- name: own_addresses
-- Without an address of their own, one that was given for single messages counts, unless there
-- were several: nothing says which of them is theirs.
SELECT person.id, own.kind, own.digest FROM unnest(%(recipients)s::bigint[]) AS person (id)
CROSS JOIN LATERAL (
    SELECT DISTINCT ON (kind) kind, min({address_digest}) AS digest,
        min(lower(a.value)) = max(lower(a.value)) AS is_one
    FROM (
        SELECT kind, state, value FROM notifier_address WHERE recipient_id = person.id OFFSET 0
    ) AS a
    WHERE kind IN ({channels.ONE_PER_PERSON})
        AND state IN ({AddressState.ACTIVE}, {AddressState.ONE_OFF})
    GROUP BY kind, state ORDER BY kind, state
) AS own
WHERE own.is_one
