-- name: of_members
-- OFFSET 0 keeps this one index probe per person, whatever the statistics say.
SELECT person.id, m.cells FROM unnest(%(recipients)s::bigint[]) AS person (id)
CROSS JOIN LATERAL (
    SELECT cells FROM campaigns_listmember
    WHERE list_id = %(list)s AND recipient_id = person.id OFFSET 0
) AS m

-- name: first
SELECT cells FROM campaigns_listmember WHERE list_id = %(list)s AND cells IS NOT NULL
ORDER BY recipient_id LIMIT 1
