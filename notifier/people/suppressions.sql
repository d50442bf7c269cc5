-- name: add
WITH given AS MATERIALIZED (
    SELECT r->>0 AS digest, r->>1 AS address, (r->>2)::smallint AS channel, r->>3 AS cause,
        r->>4 AS sender
    FROM json_array_elements(%(rows)s::json) AS r
), added AS (
    INSERT INTO notifier_suppression (digest, channel, cause, sender)
    SELECT digest, channel, cause, sender FROM given
    ON CONFLICT DO NOTHING
    RETURNING digest, channel, cause, sender
), changed AS (
    SELECT address, digest, channel, cause FROM given
    WHERE (digest, channel, cause, sender) IN (TABLE added)
), told AS (
    INSERT INTO notifier_consentchange (kind, recipient_id, address_id, channel, enabled, cause, digest)
    SELECT 'suppression', owner.recipient_id, owner.id, channel, false, cause, digest
    FROM changed {owners}
)
SELECT count(DISTINCT (digest, cause)) FROM added

-- name: lift
WITH changed AS (
    DELETE FROM notifier_suppression WHERE id = ANY(%(ids)s::bigint[])
    RETURNING %(known)s::json ->> digest AS address, digest, channel, cause
)
INSERT INTO notifier_consentchange (kind, recipient_id, address_id, channel, enabled, cause, digest)
SELECT 'suppression', owner.recipient_id, owner.id, channel, true, cause, digest
FROM changed {owners}

-- name: retire_tokens
WITH retired AS (
    UPDATE notifier_address SET state = {AddressState.DEAD} WHERE id = ANY(ARRAY(
        SELECT a.id FROM json_array_elements(%(rows)s::json) AS r CROSS JOIN LATERAL (
            SELECT id, state, registered_at FROM notifier_address WHERE id = (r->>0)::bigint
            OFFSET 0 FOR NO KEY UPDATE
        ) AS a
        WHERE state = {AddressState.ACTIVE} AND registered_at <= coalesce((r->>1)::timestamptz, 'infinity')
    ))
    RETURNING id, recipient_id
)
INSERT INTO notifier_consentchange (kind, recipient_id, address_id, channel, enabled)
SELECT 'dead_token', recipient_id, id, {Channel.PUSH}, false FROM retired
