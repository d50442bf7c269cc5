-- name: notifications
SELECT n.*, (
    SELECT to_json(t)::text FROM notifier_notificationtype t WHERE id = n.type_id
) AS type_json, (
    SELECT json_build_object('id', id, 'type_id', type_id, 'version', version)::text
    FROM notifier_templateversion WHERE id = n.template_version_id
) AS template_version_json
FROM notifier_notification n WHERE id = ANY(%(ids)s::bigint[])
