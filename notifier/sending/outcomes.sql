-- name: accept
-- `record` for the case that all rows share their values. `message_ids` is an object, by address.
-- The subqueries hide their values from the planner, which so takes the index on a new partition too.
WITH given AS MATERIALIZED (
    SELECT %(recipients)s::bigint[] AS recipients, %(message_ids)s::jsonb AS message_ids
), changed AS (
    UPDATE notifier_delivery SET status = {Status.SENT}, confirmed = %(confirmed)s,
        message_id = coalesce((SELECT message_ids FROM given) ->> address::text, message_id)
    WHERE recipient = ANY((SELECT recipients FROM given)::bigint[])
        AND notification = %(notification)s AND channel = %(channel)s AND day = %(day)s
        AND lease = %(lease)s AND status = {Status.SENDING}
        AND (SELECT message_ids FROM given) ? address::text
    RETURNING address
)
SELECT address::bigint FROM given, jsonb_object_keys(message_ids) AS address
WHERE address::bigint NOT IN (TABLE changed)

-- name: record, prepared
-- Returns the rows that were no longer this worker's to change. Every row exists, but an upsert
-- always probes the index, while UPDATE ... FROM scans a new partition that has no statistics.
WITH given AS MATERIALIZED (
    SELECT * FROM ROWS FROM (
        unnest(%(recipients)s::bigint[]), unnest(%(notifications)s::bigint[]),
        unnest(%(addresses)s::bigint[]), unnest(%(leases)s::bigint[]), unnest(%(statuses)s::int[]),
        unnest(%(reasons)s::int[]), unnest(%(attempts)s::int[]), unnest(%(resends)s::bool[]),
        unnest(%(confirmed)s::bool[]), json_array_elements_text(%(message_ids)s::json)
    ) WITH ORDINALITY AS given (
        recipient, notification, address, lease, status, reason, attempts, resend, confirmed,
        message_id, position
    )
), changed AS (
    INSERT INTO notifier_delivery AS d (
        recipient, notification, channel, address, day, lease, status, reason, attempts, resend,
        confirmed, message_id, claimed_at, chunk, template, account
    )
    SELECT recipient, notification, %(channel)s, address, %(day)s, lease, status, reason, attempts,
        resend, confirmed, message_id, statement_timestamp(), 0, 0, 0
    FROM given
    ON CONFLICT (recipient, notification, channel, address, day) DO UPDATE SET
        status = excluded.status, reason = excluded.reason, attempts = excluded.attempts,
        resend = d.resend OR excluded.resend, confirmed = excluded.confirmed,
        message_id = coalesce(excluded.message_id, d.message_id)
    WHERE d.lease = excluded.lease AND d.status = {Status.SENDING}
    RETURNING recipient, notification, address
)
SELECT position FROM given WHERE (recipient, notification, address) NOT IN (TABLE changed)

-- name: add_provider_messages, prepared
INSERT INTO notifier_providermessage (
    recipient_id, notification_id, channel, address_id, day, attempt, message_id, sender, segments
)
SELECT (m->>0)::bigint, (m->>1)::bigint, (m->>2)::int, (m->>3)::bigint, (m->>4)::date,
    (m->>5)::int, m->>6, m->>7, (m->>8)::int
FROM json_array_elements(%(rows)s::json) AS m
