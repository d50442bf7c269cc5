-- name: notifications
SELECT n.*, (
    SELECT to_json(t)::text FROM notifier_notificationtype t WHERE id = n.type_id
) AS type_json, (
    SELECT json_build_object('id', id, 'type_id', type_id, 'version', version)::text
    FROM notifier_wording WHERE id = n.wording_id
) AS wording_json
FROM notifier_notification n WHERE id = ANY(%(ids)s::bigint[])
