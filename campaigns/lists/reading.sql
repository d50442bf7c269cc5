-- name: owners
-- OFFSET 0 keeps this one probe of the index for searches, whatever the statistics say.
SELECT ARRAY(
    SELECT recipient_id FROM (
        SELECT recipient_id, channel, state FROM notifier_address
        WHERE lower(value) = lower(asked.mailbox) AND channel IN ({channels.WITH_ONE_ADDRESS})
        OFFSET 0
    ) AS a
    WHERE channel = {Channel.EMAIL} AND state = {AddressState.ACTIVE}
)
FROM jsonb_array_elements_text(%(mailboxes)s::jsonb) WITH ORDINALITY asked (mailbox, place)
ORDER BY asked.place
