-- name: anyone_holds
SELECT FROM matches_entry WHERE match_id = %(match)s AND players && %(players)s::int[]
ORDER BY recipient_id LIMIT 1

-- name: share_of_picks
SELECT avg((pick::int = ANY(%(players)s::int[]))::int)::float
FROM (
    SELECT teams FROM matches_entry WHERE match_id = %(match)s ORDER BY recipient_id LIMIT %(limit)s
) AS e, json_each(e.teams::json) AS team, json_array_elements_text(team.value) AS pick
