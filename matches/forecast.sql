-- name: sample_devices
-- The devices of each match's first entrants, by the accounts that would carry them.
SELECT m.id, a.platform, a.app, count(*)
FROM unnest(%(matches)s::int[]) AS m (id)
CROSS JOIN LATERAL (
    SELECT recipient_id FROM matches_entry WHERE match_id = m.id ORDER BY recipient_id LIMIT %(limit)s
) AS e
CROSS JOIN LATERAL (
    SELECT kind, state, platform, app FROM notifier_address
    WHERE recipient_id = e.recipient_id OFFSET 0
) AS a
WHERE a.kind = {AddressKind.DEVICE} AND a.state = {AddressState.ACTIVE}
GROUP BY m.id, a.platform, a.app
