-- name: mailboxes
-- The hash of each person's own mailbox. Without one, a mailbox that was given for single messages
-- counts, unless there were several: nothing says which of them is theirs.
SELECT person.id, own.digest FROM unnest(%(recipients)s::bigint[]) AS person (id)
CROSS JOIN LATERAL (
    SELECT min({address_digest}) AS digest, min(lower(a.value)) = max(lower(a.value)) AS is_one
    FROM (
        SELECT kind, state, value FROM notifier_address WHERE recipient_id = person.id OFFSET 0
    ) AS a
    WHERE kind = {AddressKind.EMAIL} AND state IN ({AddressState.ACTIVE}, {AddressState.ONE_OFF})
    GROUP BY state ORDER BY state LIMIT 1
) AS own
WHERE own.is_one

-- name: note
WITH given AS (
    SELECT r->>0 AS digest, r->>1 AS type_key FROM json_array_elements(%(rows)s::json) AS r
), no_longer_exempt AS (
    DELETE FROM notifier_unsubscribe
    WHERE digest = ANY(ARRAY(SELECT digest FROM given WHERE type_key = '*')) AND NOT holds
        AND (digest, type_key) NOT IN (TABLE given)
)
INSERT INTO notifier_unsubscribe AS u (digest, type_key, holds) SELECT digest, type_key, true FROM given
ON CONFLICT (digest, type_key) DO UPDATE SET holds = true, changed_at = excluded.changed_at
WHERE NOT u.holds
