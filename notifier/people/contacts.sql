-- name: contacts, prepared
-- OFFSET 0 keeps these index probes, whatever the statistics say. Shown the address's kind and
-- state, the planner would read the whole index of tokens for each person of a fresh table.
SELECT person.* FROM unnest(%(recipients)s::bigint[]) AS wanted (id)
CROSS JOIN LATERAL (
    SELECT r.id, r.locale, r.timezone, r.quiet_start, r.quiet_end,
        CASE WHEN %(attributes)s THEN r.attributes::text END,
        (
            SELECT json_agg(json_build_array(type_key, channel, enabled)) FROM notifier_preference
            WHERE recipient_id = r.id
        ),
        coalesce(a.id, 0), a.state = {AddressState.ONE_OFF}, a.value, a.verified, a.platform, a.app,
        CASE WHEN %(channel)s IN ({channels.SUPPRESSIBLE}) THEN (
            SELECT array_agg(sender) FROM notifier_suppression
            WHERE channel = %(channel)s AND digest = {address_digest}
        ) END,
        CASE WHEN %(profile)s THEN (
            SELECT json_build_object(
                'id', r.user_id,
                'email', min(value) FILTER (WHERE kind = {AddressKind.EMAIL}),
                'phone', min(value) FILTER (WHERE kind = {AddressKind.PHONE})
            )::text
            FROM (
                SELECT kind, state, value FROM notifier_address
                WHERE recipient_id = wanted.id OFFSET 0
            ) AS own WHERE state = {AddressState.ACTIVE}
        ) END,
        CASE WHEN NOT %(phone)s OR r.timezone <> '' THEN NULL
            WHEN a.kind = {AddressKind.PHONE} THEN a.value
            ELSE (
                SELECT value FROM (
                    SELECT kind, state, value FROM notifier_address
                    WHERE recipient_id = wanted.id OFFSET 0
                ) AS own WHERE kind = {AddressKind.PHONE} AND state = {AddressState.ACTIVE}
            )
        END,
        a.keys
    FROM notifier_recipient r
    LEFT JOIN LATERAL (
        SELECT id, kind, state, value, verified, platform, app, keys
        FROM notifier_address WHERE recipient_id = wanted.id OFFSET 0
    ) AS a ON a.kind = %(address_kind)s AND (
        a.state = {AddressState.ACTIVE}
        OR a.state = {AddressState.ONE_OFF} AND a.id = ANY(%(named)s::bigint[])
    )
    WHERE r.id = wanted.id OFFSET 0
) AS person
