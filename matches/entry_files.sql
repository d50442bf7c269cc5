-- name: create_staging
CREATE TEMPORARY TABLE staged_entries (user_id text, row bigint, kind smallint, teams text)

-- name: stage
COPY staged_entries FROM STDIN

-- name: analyze_staging
ANALYZE staged_entries (user_id)

-- name: by_person
-- In recipient order, so that the entries of one chunk lie together on disk.
SELECT r.id, s.user_id, s.row, s.kind, s.teams
FROM staged_entries s LEFT JOIN notifier_recipient r USING (user_id)
ORDER BY r.id NULLS FIRST, s.row
