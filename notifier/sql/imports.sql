-- Large tables are reached by LATERAL probes, whose plans need no statistics.

-- name: begin_batch
-- Batches take turns, so two imports neither deadlock nor race for a new person. Against anyone
-- else, a batch gives way before PostgreSQL would look for a deadlock and pick its victim.
SELECT pg_advisory_xact_lock(hashtext('notifier.import'), 0);
SET LOCAL lock_timeout = '500ms';
CREATE TEMPORARY TABLE staged_people (
    place int, user_id text, locale text, timezone text, quiet_start time, quiet_end time,
    attributes jsonb, email text, email_verified bool, phone text, phone_verified bool
) ON COMMIT DROP;
CREATE TEMPORARY TABLE staged_devices (place int, token text, platform text, app text)
ON COMMIT DROP

-- name: merge
-- An id is drawn only for someone new: fan-outs cut the key space into ranges, and want it dense.
CREATE TEMPORARY TABLE people ON COMMIT DROP AS
SELECT s.*, r.id IS NULL AS is_new, coalesce(
    r.id, nextval((SELECT pg_get_serial_sequence('notifier_recipient', 'id')::regclass))
) AS id
FROM staged_people s LEFT JOIN LATERAL (
    SELECT id FROM notifier_recipient WHERE user_id = s.user_id FOR NO KEY UPDATE
) r ON true;

INSERT INTO notifier_recipient (id, user_id, locale, timezone, quiet_start, quiet_end, attributes)
SELECT id, user_id, coalesce(locale, ''), coalesce(timezone, ''), quiet_start, quiet_end,
    coalesce(attributes, '{}')
FROM people WHERE is_new;

INSERT INTO notifier_recipient (id, user_id, locale, timezone, quiet_start, quiet_end, attributes)
SELECT p.id, p.user_id, merged.*
FROM people p
CROSS JOIN LATERAL (SELECT * FROM notifier_recipient WHERE id = p.id OFFSET 0) r
CROSS JOIN LATERAL (
    SELECT coalesce(p.locale, r.locale), coalesce(p.timezone, r.timezone),
        coalesce(p.quiet_start, r.quiet_start), coalesce(p.quiet_end, r.quiet_end),
        coalesce(r.attributes || p.attributes, r.attributes)
) merged (locale, timezone, quiet_start, quiet_end, attributes)
WHERE NOT p.is_new
    AND (merged.locale, merged.timezone, merged.quiet_start, merged.quiet_end, merged.attributes)
    IS DISTINCT FROM (r.locale, r.timezone, r.quiet_start, r.quiet_end, r.attributes)
ON CONFLICT (id) DO UPDATE SET
    locale = excluded.locale, timezone = excluded.timezone, attributes = excluded.attributes,
    quiet_start = excluded.quiet_start, quiet_end = excluded.quiet_end;

-- `held` is the address that the row replaces or, if `stays`, repeats.
CREATE TEMPORARY TABLE changes ON COMMIT DROP AS
SELECT * FROM (
    SELECT p.id AS recipient, a.channel, a.value, a.verified, '' AS platform, '' AS app,
        held.id AS held, held.id IS NOT NULL AND coalesce(
            lower(held.value COLLATE "C") = lower(a.value COLLATE "C"), true
        ) AS stays,
        held.verified <> a.verified AS differs
    FROM people p CROSS JOIN LATERAL (VALUES
        ({Channel.EMAIL}, p.email, p.email_verified), ({Channel.SMS}, p.phone, p.phone_verified)
    ) a (channel, value, verified)
    LEFT JOIN LATERAL (
        SELECT id, value, verified FROM notifier_address
        WHERE NOT p.is_new AND recipient_id = p.id AND channel = a.channel
            AND state = {AddressState.ACTIVE} AND channel IN ({Channel.EMAIL}, {Channel.SMS})
        OFFSET 0
    ) held ON true
    WHERE a.value IS NOT NULL OR (a.verified IS NOT NULL AND held.id IS NOT NULL)
    UNION ALL
    SELECT p.id, {Channel.PUSH}, d.token, NULL, coalesce(d.platform, held.platform, 'fcm'),
        coalesce(d.app, held.app, ''), held.id, coalesce(held.recipient_id = p.id, false),
        held.platform <> d.platform OR held.app <> d.app
    FROM staged_devices d JOIN people p USING (place)
    LEFT JOIN LATERAL (
        SELECT id, recipient_id, platform, app FROM notifier_address
        WHERE value = d.token AND channel = {Channel.PUSH}
            AND state IN ({AddressState.ACTIVE}, {AddressState.DEAD})
        OFFSET 0
    ) held ON true
) compared WHERE differs OR NOT stays;

UPDATE notifier_address SET state = {AddressState.REMOVED}
WHERE id = ANY (ARRAY(SELECT held FROM changes WHERE held IS NOT NULL AND NOT stays));

INSERT INTO notifier_address (id, recipient_id, channel, value, verified, platform, app)
SELECT held, recipient, channel, coalesce(value, ''), coalesce(verified, false), platform, app
FROM changes WHERE stays
ON CONFLICT (id) DO UPDATE SET
    verified = excluded.verified, platform = excluded.platform, app = excluded.app;

INSERT INTO notifier_address (recipient_id, channel, value, verified, platform, app)
SELECT recipient, channel, value, coalesce(verified, false), platform, app
FROM changes WHERE NOT stays ORDER BY recipient, channel;

SET LOCAL lock_timeout TO DEFAULT

-- name: merged
SELECT count(*) FILTER (WHERE is_new), array_agg(id) FROM people

-- name: find
SELECT array_agg(r.id ORDER BY asked.place)
FROM jsonb_array_elements_text(%(user_ids)s::jsonb) WITH ORDINALITY asked (user_id, place)
LEFT JOIN LATERAL (SELECT id FROM notifier_recipient WHERE user_id = asked.user_id OFFSET 0) r ON true

-- name: analyze
ANALYZE (SKIP_LOCKED) notifier_recipient, notifier_address

-- name: take_uploads_lock
SELECT pg_try_advisory_lock(hashtext('notifier.import'), 1)

-- name: release_uploads_lock
SELECT pg_advisory_unlock(hashtext('notifier.import'), 1)

-- name: uploads_lock_is_free
SELECT pg_try_advisory_xact_lock(hashtext('notifier.import'), 1)
