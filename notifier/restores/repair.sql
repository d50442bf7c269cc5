-- name: now
SELECT statement_timestamp()
