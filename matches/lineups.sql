-- name: anyone_holds
SELECT FROM matches_entry WHERE match_id = %(match)s AND players && %(players)s::int[]
ORDER BY recipient_id LIMIT 1
