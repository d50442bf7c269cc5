-- name: lock_token
SELECT pg_advisory_xact_lock(hashtextextended(%(token)s, 0))

-- name: erase
-- Notifications are locked first, as everywhere, so that this cannot deadlock with a worker.
SELECT FROM notifier_notification WHERE recipient_id = %(recipient)s ORDER BY id FOR UPDATE;
UPDATE notifier_delivery SET message_id = NULL, facts = NULL WHERE recipient = %(recipient)s;
DELETE FROM notifier_pending
WHERE notification_id IN (SELECT id FROM notifier_notification WHERE recipient_id = %(recipient)s);
DELETE FROM notifier_event WHERE recipient_id = %(recipient)s;
DELETE FROM notifier_providermessage WHERE recipient_id = %(recipient)s;
DELETE FROM notifier_deadletter WHERE recipient_id = %(recipient)s;
DELETE FROM notifier_capcounter WHERE recipient = %(recipient)s;
