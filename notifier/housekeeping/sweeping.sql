-- name: end_of_batch
SELECT id FROM notifier_recipient WHERE id > %(after)s ORDER BY id OFFSET %(size)s - 1 LIMIT 1

-- name: one_off_addresses
-- An address stays while history shows it, or while a message waits for it. OFFSET 0 keeps the
-- range and the probes on their indexes, whatever the statistics say.
DELETE FROM notifier_address WHERE id = ANY(ARRAY(
    SELECT id FROM (
        SELECT id, recipient_id FROM notifier_address
        WHERE recipient_id > %(after)s AND recipient_id <= %(through)s
            AND state = {AddressState.ONE_OFF} AND registered_at < %(before)s
        OFFSET 0 FOR UPDATE SKIP LOCKED
    ) AS a
    WHERE NOT EXISTS (
        SELECT FROM notifier_delivery WHERE recipient = a.recipient_id AND address = a.id OFFSET 0
    ) AND NOT EXISTS (
        SELECT FROM notifier_notification n WHERE recipient_id = a.recipient_id AND EXISTS (
            SELECT FROM notifier_pending WHERE notification_id = n.id AND address_id = a.id OFFSET 0
        ) OFFSET 0
    )
))

-- name: cap_counters
-- One that lapsed lately stays: its person's next message rewrites it without touching the index.
-- Skipping locked rows means that this never waits for a claim, so the two cannot deadlock.
DELETE FROM notifier_capcounter WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM notifier_capcounter
    WHERE recipient > %(after)s AND recipient <= %(through)s AND resets_at < %(before)s
    FOR UPDATE SKIP LOCKED
))
