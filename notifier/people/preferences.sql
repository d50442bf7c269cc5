-- name: set
-- Whatever changes goes into the person's history and the feed. So does new evidence, and a choice
-- that `is_news` because it changed the rows of their addresses.
WITH given AS MATERIALIZED (
    SELECT (r->>0)::bigint AS owner, r->>1 AS type_key, (r->>2)::smallint AS channel,
        (r->>3)::bool AS is_news
    FROM json_array_elements(%(rows)s::json) AS r
), narrower AS MATERIALIZED (
    SELECT other.id, given.owner, given.type_key, given.channel FROM given CROSS JOIN LATERAL (
        SELECT * FROM notifier_preference WHERE recipient_id = given.owner OFFSET 0
    ) AS other
    WHERE {is_within}
), cleared AS (
    DELETE FROM notifier_preference WHERE id = ANY(ARRAY(SELECT id FROM narrower))
), stored AS (
    INSERT INTO notifier_preference AS p (recipient_id, type_key, channel, enabled, evidence)
    SELECT owner, type_key, channel, %(enabled)s, %(evidence)s::jsonb FROM given
    ON CONFLICT (recipient_id, channel, type_key) DO UPDATE
    SET enabled = excluded.enabled, evidence = excluded.evidence, changed_at = excluded.changed_at
    WHERE p.enabled <> excluded.enabled OR excluded.evidence <> coalesce(p.evidence, 'null')
    RETURNING recipient_id AS owner, type_key::text, channel
), changed AS (
    TABLE stored
    UNION SELECT owner, type_key, channel FROM narrower
    UNION SELECT owner, type_key, channel FROM given WHERE is_news
), history AS (
    INSERT INTO notifier_preferencechange (recipient_id, type_key, channel, enabled, source, evidence)
    SELECT owner, type_key, channel, %(enabled)s, %(source)s, %(evidence)s::jsonb FROM changed
)
INSERT INTO notifier_consentchange (kind, recipient_id, type_key, channel, enabled, source)
SELECT 'preference', owner, type_key, channel, %(enabled)s, %(source)s FROM changed

-- name: set_hashed
-- Returns the choices that changed something. An address that has never opted out needs no "on".
WITH given AS MATERIALIZED (
    SELECT r->>0 AS owner, r->>1 AS type_key, (r->>2)::smallint AS channel
    FROM json_array_elements(%(rows)s::json) AS r
    WHERE NOT %(enabled)s
        OR EXISTS (SELECT FROM notifier_hashedpreference WHERE digest = r->>0 OFFSET 0)
), narrower AS MATERIALIZED (
    SELECT other.id, given.owner, given.type_key, given.channel FROM given CROSS JOIN LATERAL (
        SELECT * FROM notifier_hashedpreference WHERE digest = given.owner OFFSET 0
    ) AS other
    WHERE {is_within}
), cleared AS (
    DELETE FROM notifier_hashedpreference WHERE id = ANY(ARRAY(SELECT id FROM narrower))
), stored AS (
    INSERT INTO notifier_hashedpreference AS p (digest, type_key, channel, enabled)
    SELECT owner, type_key, channel, %(enabled)s FROM given
    ON CONFLICT (digest, channel, type_key) DO UPDATE
    SET enabled = excluded.enabled, changed_at = excluded.changed_at
    WHERE p.enabled <> excluded.enabled
    RETURNING digest::text, type_key::text, channel
)
TABLE stored UNION SELECT owner, type_key, channel FROM narrower

-- name: with_opt_outs
-- All the choices of those of these people who have switched anything off.
SELECT person.id, own.choices FROM unnest(%(recipients)s::bigint[]) AS person (id)
CROSS JOIN LATERAL (
    SELECT json_agg(json_build_array(type_key, channel, enabled)) AS choices
    FROM notifier_preference WHERE recipient_id = person.id HAVING NOT bool_and(enabled)
) AS own

-- name: tell_of_addresses
WITH changed AS MATERIALIZED (
    SELECT r->>0 AS address, r->>1 AS digest, r->>2 AS type_key, (r->>3)::smallint AS channel
    FROM json_array_elements(%(rows)s::json) AS r
), owned AS MATERIALIZED (
    SELECT changed.*, owner.recipient_id, owner.id AS address_id FROM changed {owners}
), history AS (
    -- Whoever is being erased is passed over. Waiting for them could deadlock with a receipt.
    INSERT INTO notifier_preferencechange (recipient_id, type_key, channel, enabled, source)
    SELECT recipient_id, type_key, channel, %(enabled)s, %(source)s FROM owned CROSS JOIN LATERAL (
        SELECT FROM notifier_recipient WHERE id = recipient_id FOR KEY SHARE SKIP LOCKED
    ) AS alive
)
INSERT INTO notifier_consentchange (
    kind, recipient_id, address_id, channel, enabled, type_key, cause, digest
)
SELECT 'suppression', recipient_id, address_id, channel, %(enabled)s, type_key, %(cause)s, digest
FROM owned
