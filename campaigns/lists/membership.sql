-- name: held
SELECT array_agg(recipient_id) FROM campaigns_listmember
WHERE list_id = %(list)s AND recipient_id BETWEEN %(first)s AND %(last)s

-- name: add
INSERT INTO campaigns_listmember (list_id, recipient_id)
SELECT %(list)s, unnest(%(recipients)s::bigint[])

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
