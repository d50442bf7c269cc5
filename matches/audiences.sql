-- name: entrants
SELECT ARRAY(
    SELECT recipient_id FROM matches_entry
    WHERE match_id = %(match)s AND recipient_id > %(after)s AND recipient_id <= %(through)s
    ORDER BY recipient_id LIMIT %(limit)s
)

-- name: entrants_who_may_be_owed
-- Whoever holds one of the players, and whoever may have dropped one whose place has changed.
-- `edited_for` narrows that to recent edits.
SELECT ARRAY(
    SELECT recipient_id FROM matches_entry
    WHERE match_id = %(match)s AND recipient_id > %(after)s AND recipient_id <= %(through)s
        AND (%(edited_for)s::int IS NULL OR alert_version >= %(edited_for)s::int)
        AND (players && %(players)s::int[] OR %(any_changed)s AND alert_version IS NOT NULL)
    ORDER BY recipient_id LIMIT %(limit)s
)

-- name: teams
-- One JSON text, of [recipient, teams] pairs, parses several times faster than a thousand rows.
SELECT concat('[', string_agg(concat('[', given.id, ',', e.teams, ']'), ','), ']')
FROM unnest(%(recipients)s::bigint[]) AS given (id)
CROSS JOIN LATERAL (
    SELECT teams FROM matches_entry WHERE match_id = %(match)s AND recipient_id = given.id OFFSET 0
) AS e
