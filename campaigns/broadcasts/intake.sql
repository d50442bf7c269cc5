-- name: next_id
-- The broadcast and its notification name each other, so one id has to come first.
SELECT nextval(pg_get_serial_sequence('campaigns_broadcast', 'id'))

-- name: lock_list
-- This lock holds off a deletion, and does not wait for a replacement.
SELECT * FROM campaigns_recipientlist WHERE key = %(key)s FOR KEY SHARE
