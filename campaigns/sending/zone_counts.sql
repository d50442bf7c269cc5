-- name: try_lock
SELECT pg_try_advisory_xact_lock(hashtext('campaign count_zones'), %(campaign)s)
