-- name: end_lapsed_lease
DELETE FROM notifier_lease WHERE id = (
    SELECT id FROM notifier_lease WHERE expires_at < statement_timestamp()
    ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED
)
RETURNING id
