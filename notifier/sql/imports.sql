-- name: create_staging
CREATE TEMPORARY TABLE staged_users (
    row int, user_id text, email text, email_verified bool, phone text, phone_verified bool,
    locale text, timezone text, token text, platform text, attributes jsonb
) ON COMMIT DROP

-- name: merge_people
WITH merged AS (
    INSERT INTO notifier_recipient AS r (user_id, locale, timezone, attributes)
    SELECT DISTINCT ON (user_id) user_id, coalesce(locale, ''), coalesce(timezone, ''), attributes
    FROM staged_users ORDER BY user_id, row DESC
    ON CONFLICT (user_id) DO UPDATE SET
        locale = coalesce(nullif(excluded.locale, ''), r.locale),
        timezone = coalesce(nullif(excluded.timezone, ''), r.timezone),
        attributes = r.attributes || excluded.attributes
    RETURNING xmax = 0 AS created
)
SELECT count(*) FILTER (WHERE created), count(*) FROM merged

-- name: merge_addresses
CREATE TEMPORARY TABLE staged_addresses ON COMMIT DROP AS
SELECT DISTINCT ON (channel, owner) r.id AS recipient, a.*
FROM staged_users s JOIN notifier_recipient r USING (user_id)
CROSS JOIN LATERAL (VALUES
    ({Channel.EMAIL}, s.user_id, s.email, s.email_verified, ''),
    ({Channel.SMS}, s.user_id, s.phone, s.phone_verified, ''),
    ({Channel.PUSH}, s.token, s.token, NULL, coalesce(s.platform, 'fcm'))
) AS a (channel, owner, value, verified, platform)
WHERE a.value IS NOT NULL ORDER BY channel, owner, row DESC;
ANALYZE staged_addresses;
UPDATE notifier_address a SET state = {AddressState.REMOVED} FROM staged_addresses s
WHERE a.channel = {Channel.PUSH} AND s.channel = a.channel AND a.value = s.value
    AND a.recipient_id <> s.recipient AND a.state IN ({AddressState.ACTIVE}, {AddressState.DEAD});
UPDATE notifier_address a
SET state = CASE WHEN lower(a.value) = lower(s.value) THEN a.state ELSE {AddressState.REMOVED} END,
    verified = coalesce(s.verified, a.verified)
FROM staged_addresses s
WHERE a.channel <> {Channel.PUSH} AND s.channel = a.channel AND a.recipient_id = s.recipient
    AND a.state = {AddressState.ACTIVE};
INSERT INTO notifier_address (recipient_id, channel, value, verified, platform)
SELECT recipient, channel, value, coalesce(verified, false), platform FROM staged_addresses
ORDER BY recipient ON CONFLICT DO NOTHING;
DROP TABLE staged_users, staged_addresses
