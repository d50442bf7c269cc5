-- name: set
-- Whatever changes goes into the person's history and the feed.
WITH given AS MATERIALIZED (
    SELECT (r->>0)::bigint AS recipient, r->>1 AS type_key, (r->>2)::smallint AS channel
    FROM json_array_elements(%(rows)s::json) AS r
), cleared AS (
    DELETE FROM notifier_preference WHERE id = ANY(ARRAY(
        SELECT other.id FROM given CROSS JOIN LATERAL (
            SELECT id FROM notifier_preference
            WHERE recipient_id = given.recipient AND channel = given.channel AND type_key <> '*'
            OFFSET 0
        ) AS other
        WHERE given.type_key = '*'
    ))
    RETURNING recipient_id, '*' AS type_key, channel
), stored AS (
    INSERT INTO notifier_preference AS p (recipient_id, type_key, channel, enabled)
    SELECT recipient, type_key, channel, %(enabled)s FROM given
    ON CONFLICT (recipient_id, channel, type_key) DO UPDATE
    SET enabled = excluded.enabled, changed_at = excluded.changed_at
    WHERE p.enabled <> excluded.enabled
    RETURNING recipient_id, type_key::text, channel
), changed AS (
    TABLE stored UNION TABLE cleared UNION SELECT recipient, type_key, channel FROM given WHERE %(is_news)s
), history AS (
    INSERT INTO notifier_preferencechange (recipient_id, type_key, channel, enabled, source)
    SELECT recipient_id, type_key, channel, %(enabled)s, %(source)s FROM changed
)
INSERT INTO notifier_consentchange (kind, recipient_id, type_key, channel, enabled, source)
SELECT 'preference', recipient_id, type_key, channel, %(enabled)s, %(source)s FROM changed
