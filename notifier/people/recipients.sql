-- name: register_device
INSERT INTO notifier_address AS a (recipient_id, channel, value, platform, app)
VALUES (%(recipient)s, {Channel.PUSH}, %(token)s, %(platform)s, %(app)s)
ON CONFLICT (value)
    WHERE channel = {Channel.PUSH} AND state IN ({AddressState.ACTIVE}, {AddressState.DEAD})
DO UPDATE SET platform = excluded.platform, app = excluded.app, state = {AddressState.ACTIVE},
    registered_at = excluded.registered_at
WHERE a.recipient_id = excluded.recipient_id
RETURNING id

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
