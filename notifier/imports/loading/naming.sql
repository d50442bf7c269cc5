-- name: owners
-- OFFSET 0 keeps this one probe of the index for searches, whatever the statistics say.
SELECT ARRAY(
    SELECT recipient_id FROM (
        SELECT recipient_id, kind, state FROM notifier_address
        WHERE lower(value) = lower(asked.mailbox) AND kind IN ({channels.ONE_PER_PERSON})
        OFFSET 0
    ) AS a
    WHERE kind = {AddressKind.EMAIL} AND state = {AddressState.ACTIVE}
)
FROM jsonb_array_elements_text(%(mailboxes)s::jsonb) WITH ORDINALITY asked (mailbox, place)
ORDER BY asked.place
