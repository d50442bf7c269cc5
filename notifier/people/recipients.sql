-- name: register_device
INSERT INTO notifier_address AS a (recipient_id, kind, value, platform, app)
VALUES (%(recipient)s, {AddressKind.DEVICE}, %(token)s, %(platform)s, %(app)s)
ON CONFLICT (value)
    WHERE kind = {AddressKind.DEVICE} AND state IN ({AddressState.ACTIVE}, {AddressState.DEAD})
DO UPDATE SET platform = excluded.platform, app = excluded.app, state = {AddressState.ACTIVE},
    registered_at = excluded.registered_at
WHERE a.recipient_id = excluded.recipient_id
RETURNING id

-- name: retire_oldest_devices
UPDATE notifier_address SET state = {AddressState.REMOVED} WHERE id = ANY(ARRAY(
    SELECT old.id FROM unnest(%(recipients)s::bigint[]) AS person (id)
    CROSS JOIN LATERAL (
        SELECT id FROM (
            SELECT id, kind, state, registered_at FROM notifier_address
            WHERE recipient_id = person.id OFFSET 0
        ) AS own
        WHERE kind = {AddressKind.DEVICE} AND state = {AddressState.ACTIVE}
        ORDER BY registered_at DESC, id DESC OFFSET %(kept)s
    ) AS old
))
