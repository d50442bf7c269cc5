-- name: create_staging
DROP TABLE IF EXISTS pg_temp.staged_entries;
CREATE TEMPORARY TABLE staged_entries (user_id text, row bigint, kind smallint, teams text)

-- name: stage
COPY staged_entries FROM STDIN

-- name: analyze_staging
ANALYZE staged_entries

-- name: by_person
-- In recipient order, so that the entries of one chunk lie together on disk.
SELECT s.user_id, r.id IS NOT NULL, s.row, s.kind, s.teams
FROM staged_entries s LEFT JOIN notifier_recipient r USING (user_id)
ORDER BY r.id NULLS FIRST, s.row

-- name: drop_staging
DROP TABLE staged_entries
