-- name: held
SELECT array_agg(recipient_id) FROM campaigns_listmember
WHERE list_id = %(list)s AND recipient_id BETWEEN %(first)s AND %(last)s

-- name: add
INSERT INTO campaigns_listmember (list_id, recipient_id)
SELECT %(list)s, unnest(%(recipients)s::bigint[])

-- name: add_missing
INSERT INTO campaigns_listmember (list_id, recipient_id)
SELECT %(list)s, unnest(%(recipients)s::bigint[]) ON CONFLICT DO NOTHING

-- name: put_rows
INSERT INTO campaigns_listmember AS m (list_id, recipient_id, cells)
SELECT %(list)s, key::bigint, nullif(value, '') FROM json_each_text(%(rows)s::json)
ON CONFLICT (list_id, recipient_id) DO UPDATE SET cells = excluded.cells
WHERE m.cells IS DISTINCT FROM excluded.cells

-- name: clear_rows
UPDATE campaigns_listmember SET cells = NULL WHERE ctid = ANY(ARRAY(
    SELECT m.ctid FROM unnest(%(recipients)s::bigint[]) AS person (id)
    CROSS JOIN LATERAL (
        SELECT ctid, cells FROM campaigns_listmember
        WHERE list_id = %(list)s AND recipient_id = person.id OFFSET 0
    ) AS m
    WHERE m.cells IS NOT NULL
))

-- name: remove_listed
-- OFFSET 0 keeps this one index probe per person, however far apart their ids lie.
DELETE FROM campaigns_listmember WHERE ctid = ANY(ARRAY(
    SELECT m.ctid FROM unnest(%(recipients)s::bigint[]) AS person (id)
    CROSS JOIN LATERAL (
        SELECT ctid FROM campaigns_listmember
        WHERE list_id = %(list)s AND recipient_id = person.id OFFSET 0
    ) AS m
))

-- name: erased_among
SELECT person.id FROM unnest(%(recipients)s::bigint[]) AS person (id)
WHERE NOT EXISTS (SELECT FROM notifier_recipient WHERE id = person.id OFFSET 0)

-- name: remove
DELETE FROM campaigns_listmember
WHERE list_id = %(list)s AND recipient_id > %(after)s AND recipient_id <= %(upto)s

-- name: remove_some
DELETE FROM campaigns_listmember
WHERE list_id = %(list)s AND recipient_id = ANY (%(recipients)s::bigint[])

-- name: remove_erased
DELETE FROM campaigns_listmember m
WHERE list_id = %(list)s AND NOT EXISTS (SELECT FROM notifier_recipient WHERE id = m.recipient_id)

-- name: remove_everywhere
DELETE FROM campaigns_listmember WHERE recipient_id = %(recipient)s RETURNING list_id

-- name: analyze
ANALYZE (SKIP_LOCKED) campaigns_listmember
