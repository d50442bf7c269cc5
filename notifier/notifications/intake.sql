-- name: types_and_people, prepared
SELECT ARRAY(
    SELECT to_json(t)::text FROM notifier_notificationtype t WHERE key = ANY(%(keys)s::text[])
), (
    SELECT json_object_agg(user_id, json_build_array(id, locale, attributes::text, CASE WHEN EXISTS (
        SELECT FROM notifier_notificationtype WHERE key = ANY(%(keys)s::text[]) AND limits <> '[]'
    ) THEN (
        SELECT json_agg(json_build_array(kind, value, verified)) FROM (
            SELECT kind, state, value, verified FROM notifier_address WHERE recipient_id = person.id OFFSET 0
        ) AS own
        WHERE state = {AddressState.ACTIVE} AND kind IN ({channels.ONE_PER_PERSON})
    ) END))
    FROM unnest(%(user_ids)s::text[]) AS wanted (name)
    CROSS JOIN LATERAL (
        SELECT id, user_id, locale, attributes FROM notifier_recipient WHERE user_id = name OFFSET 0
    ) AS person
)
