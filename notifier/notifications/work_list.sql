-- name: delete_pending
DELETE FROM notifier_pending
WHERE id = ANY(%(ids)s::bigint[]) AND lease_id = ANY(%(leases)s::bigint[])

-- name: put_back
-- Work that was cancelled or moved while this worker held it must not sleep on.
UPDATE notifier_pending p
SET lease_id = NULL, lapsed = false, address_id = given.address,
    due_at = CASE WHEN given.due_at <= statement_timestamp() OR EXISTS (
        SELECT FROM notifier_notification WHERE id = p.notification_id AND cancelled_at IS NOT NULL
    ) THEN p.due_at ELSE given.due_at END
FROM json_to_recordset(%(rows)s::json) AS given (
    id bigint, lease bigint, address bigint, due_at timestamptz
)
WHERE p.id = given.id AND p.lease_id = given.lease
RETURNING p.queue, p.due_at <= statement_timestamp()
