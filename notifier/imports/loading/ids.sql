-- name: find
SELECT array_agg(r.id ORDER BY asked.place)
FROM jsonb_array_elements_text(%(user_ids)s::jsonb) WITH ORDINALITY asked (user_id, place)
LEFT JOIN LATERAL (SELECT id FROM notifier_recipient WHERE user_id = asked.user_id OFFSET 0) r ON true
