-- name: try_lock_survey
SELECT pg_try_advisory_xact_lock(hashtext('campaign survey'), %(campaign)s)
