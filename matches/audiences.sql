-- name: entrants
SELECT ARRAY(
    SELECT recipient_id FROM matches_entry
    WHERE match_id = %(match)s AND recipient_id > %(after)s AND recipient_id <= %(through)s
    ORDER BY recipient_id LIMIT %(limit)s
)

-- name: entrants_who_may_be_owed
-- Whoever holds a player who is not known to be present. `edited_for` narrows that to edits.
SELECT ARRAY(
    SELECT recipient_id FROM matches_entry
    WHERE match_id = %(match)s AND recipient_id > %(after)s AND recipient_id <= %(through)s
        AND (%(edited_for)s::int IS NULL OR alert_version >= %(edited_for)s::int)
        AND NOT players <@ %(present)s::int[]
    ORDER BY recipient_id LIMIT %(limit)s
)

-- name: teams
-- One JSON text, of [recipient, teams] pairs, parses several times faster than a thousand rows.
SELECT concat('[', string_agg(concat('[', given.id, ',', e.teams, ']'), ','), ']')
FROM unnest(%(recipients)s::bigint[]) AS given (id)
CROSS JOIN LATERAL (
    SELECT teams FROM matches_entry WHERE match_id = %(match)s AND recipient_id = given.id OFFSET 0
) AS e

-- name: messages
-- The same for deliveries: [recipient, notification, fan-out, status, variables].
SELECT concat('[', string_agg(concat(
    '[', given.id, ',', d.notification, ',',
    coalesce((SELECT fanout_id FROM notifier_chunk WHERE id = d.chunk), 0), ',',
    d.status, ',', coalesce(d.variables, 'null'), ']'
), ','), ']')
FROM unnest(%(recipients)s::bigint[]) AS given (id)
CROSS JOIN LATERAL (
    SELECT notification, chunk, status, variables FROM notifier_delivery
    WHERE recipient = given.id AND notification = ANY(%(notifications)s::bigint[])
        AND day = ANY(%(days)s::date[]) AND channel = %(channel)s
    OFFSET 0
) AS d
