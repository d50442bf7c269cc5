-- name: try_lock
-- Two ticks may run at once, and would take each other's rows in different orders.
SELECT pg_try_advisory_xact_lock(hashtext('engagement'))
