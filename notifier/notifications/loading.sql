-- name: notifications
SELECT {notification_columns}, (
    SELECT to_json(t)::text
    FROM (SELECT {type_columns} FROM notifier_notificationtype WHERE id = n.type_id) AS t
) AS type_json, (
    SELECT to_json(o)::text
    FROM (SELECT {option_columns} FROM notifier_typeoptions WHERE type_id = n.type_id) AS o
) AS options_json, (
    SELECT json_build_object('id', id, 'type_id', type_id, 'version', version)::text
    FROM notifier_wording WHERE id = n.wording_id
) AS wording_json
FROM notifier_notification n WHERE id = ANY(%(ids)s::bigint[])
