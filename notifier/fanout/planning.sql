-- name: try_lock_planning
SELECT pg_try_advisory_xact_lock(hashtext('planning'), %(fanout)s)
