-- name: hold_recipients
-- Keeps them from being erased until the transaction ends. Returns those who are gone already.
SELECT id FROM unnest(%(recipients)s::bigint[]) AS given (id)
WHERE NOT EXISTS (SELECT FROM notifier_recipient WHERE id = given.id OFFSET 0 FOR KEY SHARE)

-- name: save
-- Returns how many are new, and whether the alert has any to look at. `teams` and `players` have a
-- line for each recipient, which PostgreSQL reads much faster than JSON or an array of strings.
WITH given AS (
    SELECT * FROM unnest(
        %(recipients)s::bigint[], string_to_array(%(teams)s, E'\n'),
        string_to_array(%(players)s, E'\n')
    ) AS given (recipient, teams, players)
), saved AS (
    INSERT INTO matches_entry AS e (match_id, recipient_id, teams, players, alert_version)
    SELECT %(match)s, recipient, teams, players::int[], %(alert_version)s::int
    FROM given WHERE teams <> '{}'
    ON CONFLICT (match_id, recipient_id) DO UPDATE
    SET teams = excluded.teams, players = excluded.players, alert_version = excluded.alert_version
    WHERE e.teams <> excluded.teams
    RETURNING xmax = 0 AS created, alert_version IS NOT NULL AND NOT players <@ (
        SELECT playing FROM matches_lineup WHERE match_id = %(match)s ORDER BY version DESC LIMIT 1
    ) AS may_be_owed
)
SELECT count(*) FILTER (WHERE created), bool_or(may_be_owed) FROM saved

-- name: withdraw
DELETE FROM matches_entry WHERE ctid = ANY(ARRAY(
    SELECT e.ctid FROM unnest(%(recipients)s::bigint[]) AS given (id)
    CROSS JOIN LATERAL (
        SELECT ctid FROM matches_entry WHERE match_id = %(match)s AND recipient_id = given.id OFFSET 0
    ) AS e
))

-- name: of_recipient
-- A probe for each match costs less than a second index on every entry. OFFSET 0 keeps it a probe,
-- whatever the statistics say.
SELECT m.id, m.key, e.teams FROM matches_match m
CROSS JOIN LATERAL (
    SELECT teams FROM matches_entry WHERE match_id = m.id AND recipient_id = %(recipient)s OFFSET 0
) AS e
ORDER BY m.id DESC
