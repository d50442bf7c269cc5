-- name: renew_leases
UPDATE notifier_lease SET expires_at = statement_timestamp() + %(seconds)s * interval '1 second'
WHERE id = ANY(%(leases)s::bigint[])
RETURNING id

-- name: end_leases
DELETE FROM notifier_lease WHERE id = ANY(%(leases)s::bigint[])
RETURNING id
