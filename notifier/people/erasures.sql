-- name: lock_notifications
-- Notifications are locked before deliveries, as everywhere, so that this cannot deadlock.
SELECT id FROM notifier_notification WHERE recipient_id = %(recipient)s ORDER BY id FOR UPDATE

-- name: clear_cap_counters
DELETE FROM notifier_capcounter WHERE recipient = ANY(%(recipients)s::bigint[])

-- name: clear_records
DELETE FROM notifier_inboxitem WHERE recipient = ANY(%(recipients)s::bigint[]);
-- Events first: that waits for a tick which is making a conversion of one.
DELETE FROM notifier_userevent WHERE recipient_id = ANY(%(recipients)s::bigint[]);
DELETE FROM notifier_engagement WHERE recipient_id = ANY(%(recipients)s::bigint[]);
DELETE FROM notifier_firstsend WHERE recipient_id = ANY(%(recipients)s::bigint[]);
DELETE FROM notifier_deliveryevent WHERE recipient_id = ANY(%(recipients)s::bigint[]);
DELETE FROM notifier_providermessage WHERE recipient_id = ANY(%(recipients)s::bigint[]);
DELETE FROM notifier_refusedrequests WHERE recipient_id = ANY(%(recipients)s::bigint[]);
DELETE FROM notifier_deadletter WHERE recipient_id = ANY(%(recipients)s::bigint[]);

-- name: note_last_lease
-- Only now is it certain that the erasure has committed.
UPDATE notifier_erasure SET last_lease = (SELECT coalesce(max(id), 0) FROM notifier_lease)
WHERE last_lease IS NULL

-- name: take_ready
DELETE FROM notifier_erasure WHERE recipient_id = ANY(ARRAY(
    SELECT recipient_id FROM notifier_erasure e
    WHERE last_lease IS NOT NULL AND NOT EXISTS (SELECT FROM notifier_lease WHERE id <= e.last_lease)
    LIMIT %(limit)s FOR UPDATE SKIP LOCKED
))
RETURNING recipient_id
