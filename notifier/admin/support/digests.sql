-- name: first_items
SELECT digest.id, notification_id, left_out, place_in_message, total, total_left_out
FROM unnest(%(digests)s::bigint[]) AS digest (id) CROSS JOIN LATERAL (
    SELECT notification_id, left_out, row_number() OVER (ORDER BY id) AS place,
        count(*) FILTER (WHERE left_out = {Reason.NONE}) OVER (ORDER BY id) AS place_in_message,
        count(*) OVER () AS total,
        count(*) FILTER (WHERE left_out <> {Reason.NONE}) OVER () AS total_left_out
    FROM notifier_digestitem WHERE digest_id = digest.id
) AS item
WHERE place <= %(most)s OR notification_id = ANY(%(sought)s::bigint[])
ORDER BY place
