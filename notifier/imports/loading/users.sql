-- Large tables are reached by LATERAL probes, whose plans need no statistics.

-- name: now
SELECT statement_timestamp()

-- name: begin_batch
-- Batches take turns, so two imports neither deadlock nor race for a new person. Against anyone
-- else, a batch gives way before PostgreSQL would look for a deadlock and pick its victim.
SELECT pg_advisory_xact_lock(hashtext('notifier.import'), 0);
SET LOCAL lock_timeout = '500ms';
CREATE TEMPORARY TABLE staged_people (
    place int, user_id text, locale text, timezone text, quiet_start time, quiet_end time,
    attributes jsonb, attribute_bytes int
) ON COMMIT DROP;
CREATE TEMPORARY TABLE staged_addresses (
    line int, place int, kind smallint, value text, verified bool, platform text, app text,
    keys bytea
) ON COMMIT DROP

-- name: unstage
TRUNCATE staged_people, staged_addresses

-- name: lock_people
-- Each place's recipient, or 0, and the present attributes of those who might pass the limit.
-- The limit counts a space after each comma and colon, which at most doubles `attribute_bytes`.
SELECT
    coalesce(array_agg(coalesce(r.id, 0) ORDER BY s.place), '{}'),
    json_object_agg(s.user_id, coalesce(r.attributes, '{}')) FILTER (
        WHERE s.attribute_bytes > 0
            AND 2 * s.attribute_bytes + coalesce(octet_length(r.attributes::text), 0) > %(limit)s
    )
FROM staged_people s LEFT JOIN LATERAL (
    SELECT id, attributes FROM notifier_recipient WHERE user_id = s.user_id FOR NO KEY UPDATE
) r ON true

-- name: erased
-- The first test spares the hashing when nobody has been erased.
WITH lately AS (SELECT user_id_hash FROM notifier_tombstone WHERE erased_at >= %(since)s)
SELECT user_id FROM staged_people
WHERE EXISTS (SELECT FROM lately)
    AND (sha256(convert_to(user_id, 'UTF8')) IN (SELECT user_id_hash FROM lately)) IS TRUE

-- name: remove_devices
-- Before the merge, so that a token which another row calls live comes back.
UPDATE notifier_address SET state = {AddressState.REMOVED} WHERE id = ANY (ARRAY(
    SELECT a.id FROM json_array_elements(%(gone)s::json) AS gone CROSS JOIN LATERAL (
        SELECT id, recipient_id, state FROM notifier_address
        WHERE value = gone->>1 AND kind = {AddressKind.DEVICE}
            AND state IN ({AddressState.ACTIVE}, {AddressState.DEAD})
        OFFSET 0
    ) a
    WHERE a.state = {AddressState.ACTIVE}
        AND a.recipient_id = (SELECT id FROM notifier_recipient WHERE user_id = gone->>0)
))

-- name: draw_ids
-- Only for those who are new: fan-outs cut the key space into ranges, and want it dense.
SELECT array_agg(nextval((SELECT pg_get_serial_sequence('notifier_recipient', 'id')::regclass)))
FROM generate_series(1, %(count)s)

-- name: merge
-- `ids` has each place's recipient, and `known` the same with 0 for those who are new.
INSERT INTO notifier_recipient (id, user_id, locale, timezone, quiet_start, quiet_end, attributes)
SELECT (%(ids)s::bigint[])[place], user_id, coalesce(locale, ''), coalesce(timezone, ''),
    quiet_start, quiet_end, coalesce(attributes, '{}')
FROM staged_people WHERE (%(known)s::bigint[])[place] = 0;

INSERT INTO notifier_recipient (id, user_id, locale, timezone, quiet_start, quiet_end, attributes)
SELECT r.id, r.user_id, merged.*
FROM (SELECT *, (%(known)s::bigint[])[place] AS id FROM staged_people) s
CROSS JOIN LATERAL (
    SELECT id, user_id, locale, timezone, quiet_start, quiet_end, attributes
    FROM notifier_recipient WHERE id = s.id OFFSET 0
) r
CROSS JOIN LATERAL (
    SELECT coalesce(s.locale, r.locale), coalesce(s.timezone, r.timezone),
        coalesce(s.quiet_start, r.quiet_start), coalesce(s.quiet_end, r.quiet_end),
        coalesce(r.attributes || s.attributes, r.attributes)
) merged (locale, timezone, quiet_start, quiet_end, attributes)
WHERE s.id <> 0
    AND (merged.locale, merged.timezone, merged.quiet_start, merged.quiet_end, merged.attributes)
    IS DISTINCT FROM (r.locale, r.timezone, r.quiet_start, r.quiet_end, r.attributes)
ON CONFLICT (id) DO UPDATE SET
    locale = excluded.locale, timezone = excluded.timezone, attributes = excluded.attributes,
    quiet_start = excluded.quiet_start, quiet_end = excluded.quiet_end;

-- The stored addresses that staged ones replace or, if `stays`, repeat.
CREATE TEMPORARY TABLE held ON COMMIT DROP AS
WITH s AS NOT MATERIALIZED (
    SELECT *, (%(known)s::bigint[])[place] AS recipient FROM staged_addresses
)
SELECT s.line, a.id, a.recipient_id, a.kind,
    coalesce(lower(a.value COLLATE "C") = lower(s.value COLLATE "C"), true) AS stays,
    a.verified <> s.verified AS differs, coalesce(s.verified, a.verified) AS verified,
    '' AS platform, '' AS app, NULL::bytea AS keys
FROM s CROSS JOIN LATERAL (
    SELECT id, recipient_id, kind, value, verified FROM notifier_address
    WHERE recipient_id = s.recipient AND kind = s.kind
        AND state = {AddressState.ACTIVE} AND kind IN ({channels.ONE_PER_PERSON})
    OFFSET 0
) a
WHERE s.kind IN ({channels.ONE_PER_PERSON}) AND s.recipient <> 0
UNION ALL
SELECT s.line, a.id, a.recipient_id, a.kind, a.recipient_id = s.recipient,
    a.platform <> s.platform OR a.app <> s.app OR a.keys <> s.keys, false,
    coalesce(s.platform, a.platform), coalesce(s.app, a.app), coalesce(s.keys, a.keys)
FROM s CROSS JOIN LATERAL (
    SELECT id, recipient_id, kind, platform, app, keys FROM notifier_address
    WHERE value = s.value AND kind = {AddressKind.DEVICE}
        AND state IN ({AddressState.ACTIVE}, {AddressState.DEAD})
    OFFSET 0
) a
WHERE s.kind = {AddressKind.DEVICE};

UPDATE notifier_address SET state = {AddressState.REMOVED}
WHERE id = ANY (ARRAY(SELECT id FROM held WHERE NOT stays));

INSERT INTO notifier_address (id, recipient_id, kind, value, verified, platform, app, keys)
SELECT id, recipient_id, kind, '', verified, platform, app, keys FROM held WHERE stays AND differs
ON CONFLICT (id) DO UPDATE SET
    verified = excluded.verified, platform = excluded.platform, app = excluded.app,
    keys = excluded.keys;

-- In order, since of the devices that come together the one with the lowest id counts as oldest.
INSERT INTO notifier_address (recipient_id, kind, value, verified, platform, app, keys)
SELECT (%(ids)s::bigint[])[s.place], s.kind, s.value, coalesce(s.verified, false),
    coalesce(held.platform, s.platform, CASE s.kind WHEN {AddressKind.DEVICE} THEN 'fcm' ELSE '' END),
    coalesce(held.app, s.app, ''), coalesce(held.keys, s.keys)
FROM staged_addresses s LEFT JOIN held USING (line)
WHERE s.value IS NOT NULL AND held.stays IS NOT TRUE
ORDER BY s.line;

SET LOCAL lock_timeout TO DEFAULT

-- name: gained_addresses
-- After the merge. Only people with an opt-out or a block count, which spares most of the hashing.
SELECT recipient, kind, {address_digest} FROM (
    SELECT (%(ids)s::bigint[])[s.place] AS recipient, s.kind, s.value
    FROM staged_addresses s LEFT JOIN held USING (line)
    WHERE s.kind IN ({channels.ONE_PER_PERSON}) AND s.value IS NOT NULL AND held.stays IS NOT TRUE
    OFFSET 0
) AS a
WHERE EXISTS (SELECT FROM notifier_preference WHERE recipient_id = recipient AND NOT enabled OFFSET 0)
    OR EXISTS (SELECT FROM notifier_block WHERE recipient_id = recipient OFFSET 0)

-- name: too_many_devices
-- After the merge. Stored devices are counted only for someone who was known and has gained one.
SELECT place FROM (
    SELECT s.place, (%(known)s::bigint[])[s.place] AS recipient, count(*) AS gained
    FROM staged_addresses s LEFT JOIN held USING (line)
    WHERE s.kind = {AddressKind.DEVICE} AND held.stays IS NOT TRUE
    GROUP BY s.place
) AS person
WHERE %(limit)s < CASE recipient WHEN 0 THEN gained ELSE (
    SELECT count(*) FILTER (WHERE kind = {AddressKind.DEVICE} AND state = {AddressState.ACTIVE})
    FROM notifier_address WHERE recipient_id = person.recipient
) END

-- name: analyze
ANALYZE (SKIP_LOCKED) notifier_recipient, notifier_address
