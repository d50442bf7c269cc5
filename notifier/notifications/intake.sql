-- name: types_and_people, prepared
SELECT ARRAY(
    SELECT to_json(t)::text FROM (
        SELECT {type_columns} FROM notifier_notificationtype WHERE key = ANY(%(keys)s::text[])
    ) AS t
), (
    SELECT json_object_agg(user_id, json_build_array(id, locale, attributes::text))
    FROM unnest(%(user_ids)s::text[]) AS wanted (name)
    CROSS JOIN LATERAL (
        SELECT id, user_id, locale, attributes FROM notifier_recipient WHERE user_id = name OFFSET 0
    ) AS person
), (
    SELECT json_object_agg(key, json_build_array(limits, digest))
    FROM notifier_notificationtype t JOIN notifier_typeoptions ON type_id = t.id
    WHERE key = ANY(%(keys)s::text[]) AND (limits <> '[]' OR digest IS NOT NULL)
)
