-- name: entrants
SELECT ARRAY(
    SELECT recipient_id FROM matches_entry
    WHERE match_id = %(match)s AND recipient_id > %(after)s AND recipient_id <= %(through)s
    ORDER BY recipient_id LIMIT %(limit)s
)

-- name: entrants_with_absent_players
SELECT ARRAY(
    SELECT recipient_id FROM matches_entry
    WHERE match_id = %(match)s AND recipient_id > %(after)s AND recipient_id <= %(through)s
        AND NOT players <@ %(playing)s::int[]
    ORDER BY recipient_id LIMIT %(limit)s
)

-- name: teams
-- One JSON text, of [recipient, teams] pairs, parses several times faster than a thousand rows.
SELECT concat('[', string_agg(concat('[', given.id, ',', e.teams, ']'), ','), ']')
FROM unnest(%(recipients)s::bigint[]) AS given (id)
CROSS JOIN LATERAL (
    SELECT teams FROM matches_entry WHERE match_id = %(match)s AND recipient_id = given.id OFFSET 0
) AS e

-- name: reached_between
SELECT ARRAY(
    SELECT id FROM unnest(%(recipients)s::bigint[]) AS given (id)
    WHERE EXISTS (
        SELECT FROM notifier_delivery
        WHERE recipient = given.id AND notification = %(notification)s AND day = %(day)s
            AND status IN ({Status.SENDING}, {Status.SENT}, {Status.DELIVERED})
            AND claimed_at >= %(since)s AND claimed_at < %(until)s
        OFFSET 0
    )
)

-- name: left_to_reminder
-- Whose reminder told of an absent player and, with `beside`, whose reminder is still to go out.
SELECT ARRAY(
    SELECT id FROM unnest(%(recipients)s::bigint[]) AS given (id)
    CROSS JOIN LATERAL (
        SELECT
            bool_or(
                status IN ({Status.SENDING}, {Status.SENT}, {Status.DELIVERED})
                AND facts::json ->> %(absent_count_at)s <> '0'
            ) AS told,
            coalesce(bool_and(
                status IN ({Status.PENDING}, {Status.CANCELLED}, {Status.EXPIRED})
            ), true) AS to_come
        FROM notifier_delivery
        WHERE recipient = given.id AND notification = %(notification)s AND day = %(day)s
    ) AS reminder
    WHERE told OR %(beside)s AND to_come
)
