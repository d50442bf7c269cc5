-- name: remove_some
DELETE FROM matches_entry WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM matches_entry WHERE match_id = %(match)s ORDER BY recipient_id LIMIT %(limit)s
))
