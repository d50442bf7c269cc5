-- name: register_device
INSERT INTO notifier_address AS a (recipient_id, kind, value, platform, app, keys)
VALUES (%(recipient)s, {AddressKind.DEVICE}, %(token)s, %(platform)s, %(app)s, %(keys)s)
ON CONFLICT (value)
    WHERE kind = {AddressKind.DEVICE} AND state IN ({AddressState.ACTIVE}, {AddressState.DEAD})
DO UPDATE SET platform = excluded.platform, app = excluded.app, keys = excluded.keys,
    state = {AddressState.ACTIVE}, registered_at = excluded.registered_at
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

-- name: restore_opt_outs
WITH given AS MATERIALIZED (
    SELECT * FROM unnest(string_to_array(%(digests)s, ','), %(recipients)s::bigint[])
        AS given (digest, recipient)
), blocks AS (
    UPDATE notifier_block b SET recipient_id = (SELECT recipient FROM given WHERE digest = b.digest)
    WHERE id = ANY(ARRAY(
        SELECT kept.id FROM given CROSS JOIN LATERAL (
            SELECT id FROM notifier_block WHERE digest = given.digest OFFSET 0
        ) AS kept
    ))
), opt_outs AS MATERIALIZED (
    SELECT kept.*, recipient FROM given CROSS JOIN LATERAL (
        SELECT id, type_key, channel FROM notifier_hashedpreference WHERE digest = given.digest OFFSET 0
    ) AS kept
), taken AS (
    DELETE FROM notifier_hashedpreference WHERE id = ANY(ARRAY(SELECT id FROM opt_outs))
), stored AS (
    INSERT INTO notifier_preference (recipient_id, type_key, channel, enabled)
    SELECT recipient, type_key, channel, false FROM opt_outs
    ON CONFLICT DO NOTHING
    RETURNING recipient_id, type_key, channel
)
INSERT INTO notifier_preferencechange (recipient_id, type_key, channel, enabled, source)
SELECT recipient_id, type_key, channel, false, 'Kept for this user id' FROM stored
