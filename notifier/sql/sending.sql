-- name: take, prepared
-- Leases a queue's due rows. Retries of fan-outs wait their turn behind single notifications.
WITH singles AS (
    SELECT id FROM notifier_pending
    WHERE queue = %(queue)s AND lease_id IS NULL AND fanout_id = 0
        AND due_at <= statement_timestamp()
    ORDER BY due_at LIMIT %(limit)s FOR UPDATE SKIP LOCKED
), retries AS (
    SELECT id FROM notifier_pending
    WHERE queue = %(queue)s AND lease_id IS NULL AND fanout_id > 0
        AND due_at <= statement_timestamp()
    ORDER BY due_at LIMIT %(limit)s - (SELECT count(*) FROM singles) FOR UPDATE SKIP LOCKED
), due AS (
    SELECT id FROM singles UNION ALL SELECT id FROM retries
), lease AS (
    INSERT INTO notifier_lease (expires_at)
    SELECT statement_timestamp() + %(seconds)s * interval '1 second'
    WHERE EXISTS (SELECT FROM due)
    RETURNING id
)
UPDATE notifier_pending SET lease_id = (SELECT id FROM lease), parked = false
WHERE id = ANY(ARRAY(SELECT id FROM due))
RETURNING lease_id, due_at, id, notification_id, recipient_id, address_id, fanout_id, chunk_id, fallback

-- name: due_queues
SELECT name FROM unnest(%(queues)s::text[]) AS name
WHERE (
    SELECT min(due_at) FROM notifier_pending WHERE queue = name AND lease_id IS NULL AND fanout_id = 0
) <= statement_timestamp() OR (
    SELECT min(due_at) FROM notifier_pending WHERE queue = name AND lease_id IS NULL AND fanout_id > 0
) <= statement_timestamp()

-- name: park
-- The locks make a resume either wait for this statement, or be seen by it.
WITH latest AS (
    SELECT n.id, n.expires_at, (n.paused OR t.paused) AND n.cancelled_at IS NULL AS paused
    FROM notifier_notification n JOIN notifier_notificationtype t ON t.id = n.type_id
    WHERE n.id = ANY(%(notifications)s::bigint[])
    ORDER BY n.id FOR SHARE
)
UPDATE notifier_pending p
SET lease_id = NULL, parked = paused, due_at = CASE WHEN paused THEN expires_at ELSE due_at END
FROM latest WHERE p.lease_id = %(lease)s AND p.notification_id = latest.id

-- name: contacts, prepared
-- OFFSET 0 keeps these index probes, whatever the statistics say. Shown the address's channel and
-- state, the planner would read the whole index of tokens for each person of a fresh table.
SELECT person.* FROM unnest(%(recipients)s::bigint[]) AS wanted (id)
CROSS JOIN LATERAL (
    SELECT r.id, r.locale, r.timezone, r.quiet_start, r.quiet_end,
        CASE WHEN %(attributes)s THEN r.attributes::text END,
        (
            SELECT json_object_agg(type_key, enabled) FROM notifier_preference
            WHERE recipient_id = r.id AND channel = %(channel)s
        ),
        coalesce(a.id, 0), a.state = {AddressState.ONE_OFF}, a.value, a.verified, a.platform, a.app,
        CASE WHEN %(channel)s <> {Channel.PUSH} THEN (
            SELECT array_agg(sender) FROM notifier_suppression
            WHERE digest = encode(sha256(convert_to(lower(a.value COLLATE "C"), 'UTF8')), 'hex') COLLATE "default"
        ) END
    FROM notifier_recipient r
    LEFT JOIN LATERAL (
        SELECT * FROM notifier_address WHERE recipient_id = wanted.id OFFSET 0
    ) AS a ON a.channel = %(channel)s AND (
        a.state = {AddressState.ACTIVE}
        OR a.state = {AddressState.ONE_OFF} AND a.id = ANY(%(named)s::bigint[])
    )
    WHERE r.id = wanted.id OFFSET 0
) AS person

-- name: claim, prepared
-- Returns the rows that are not to be sent. Reason -1 means held: nothing was written, and the
-- row must be prepared again. Reason 0 means that its delivery exists already.
WITH lease AS (
    -- Recovery cannot take the lease away until this statement has committed.
    SELECT FROM notifier_lease WHERE id = %(lease)s FOR KEY SHARE
), run AS MATERIALIZED (
    SELECT given.position, given.notification, given.chunk, t.id AS type, t.key, t.mandatory,
        t.default_enabled, CASE WHEN NOT n.is_test THEN t.cap_count END AS cap_count, t.cap_seconds,
        CASE
            WHEN n.id IS NULL OR NOT EXISTS (SELECT FROM lease) THEN -1
            WHEN n.cancelled_at IS NOT NULL THEN {Reason.CANCELLED}
            WHEN (SELECT state FROM notifier_fanout WHERE id = given.fanout) = {FanoutState.CANCELLED}
                THEN {Reason.SUPERSEDED}
            WHEN n.expires_at <= statement_timestamp() THEN {Reason.EXPIRED}
            WHEN n.paused OR t.paused OR n.revision <> given.revision THEN -1
        END AS stop
    FROM unnest(
        %(notifications)s::bigint[], %(revisions)s::int[], %(fanouts)s::int[], %(chunks)s::int[]
    ) WITH ORDINALITY AS given (notification, revision, fanout, chunk, position)
    LEFT JOIN LATERAL (
        SELECT * FROM notifier_notification WHERE id = given.notification OFFSET 0
    ) AS n ON true
    LEFT JOIN notifier_notificationtype t ON t.id = n.type_id
), judged AS MATERIALIZED (
    SELECT given.position, given.recipient, given.address, given.template, given.number, given.retry,
        given.fact_number, run.notification, run.chunk, run.type, run.cap_seconds,
        run.cap_count IS NOT NULL AND NOT given.retry AS capped,
        CASE
            -- A fan-out that has stopped writes no rows for those it never reached.
            WHEN run.stop IS NOT NULL THEN CASE WHEN %(in_chunk)s THEN -1 ELSE run.stop END
            WHEN given.verdict <> 0 THEN given.verdict
            WHEN coalesce(a.state, 0) NOT IN ({AddressState.ACTIVE}, {AddressState.ONE_OFF}) THEN -1
            WHEN NOT run.mandatory AND NOT coalesce((
                SELECT enabled FROM notifier_preference
                WHERE recipient_id = given.recipient AND channel = %(channel)s
                    AND (type_key = run.key OR type_key = '*')
                ORDER BY type_key = '*' LIMIT 1
            ), run.default_enabled) THEN {Reason.OPTED_OUT}
            WHEN %(channel)s <> {Channel.PUSH} AND EXISTS (
                SELECT FROM notifier_suppression
                WHERE digest = encode(sha256(convert_to(lower(a.value COLLATE "C"), 'UTF8')), 'hex') COLLATE "default"
                    AND (NOT run.mandatory OR sender IN ('*', %(sender)s))
                OFFSET 0
            ) THEN {Reason.SUPPRESSED}
            ELSE 0
        END AS reason
    FROM unnest(
        %(runs)s::int[], %(recipients)s::bigint[], %(addresses)s::bigint[], %(templates)s::int[],
        %(numbers)s::int[], %(retries)s::bool[], %(verdicts)s::int[], %(fact_numbers)s::int[]
    ) WITH ORDINALITY
        AS given (run, recipient, address, template, number, retry, verdict, fact_number, position)
    JOIN run ON run.position = given.run
    LEFT JOIN LATERAL (
        SELECT state, value FROM notifier_address WHERE id = given.address OFFSET 0
    ) AS a ON true
), under_cap AS (
    -- In recipient order, so that simultaneous sends take turns and cannot deadlock.
    INSERT INTO notifier_capcounter AS c (recipient, type, resets_at, notifications)
    SELECT DISTINCT ON (recipient, type) recipient, type,
        statement_timestamp() + cap_seconds * interval '1 second', ARRAY[notification]
    FROM judged WHERE reason = 0 AND capped
    ORDER BY recipient, type
    ON CONFLICT (recipient, type) DO UPDATE SET
        resets_at = CASE
            WHEN c.resets_at <= statement_timestamp() THEN excluded.resets_at
            ELSE least(c.resets_at, excluded.resets_at)
        END,
        notifications = CASE
            WHEN c.resets_at <= statement_timestamp() THEN excluded.notifications
            WHEN c.notifications @> excluded.notifications THEN c.notifications
            ELSE c.notifications || excluded.notifications
        END
    WHERE c.resets_at <= statement_timestamp()
        OR cardinality(c.notifications) < (SELECT max(cap_count) FROM run WHERE type = c.type)
        OR c.notifications @> excluded.notifications
    RETURNING recipient, type
), decided AS MATERIALIZED (
    SELECT position, recipient, notification, address, chunk, template, number, retry, fact_number,
        CASE
            WHEN reason = 0 AND capped AND (recipient, type) NOT IN (TABLE under_cap)
                THEN {Reason.FREQUENCY_CAP}
            ELSE reason
        END AS reason
    FROM judged
), written AS (
    INSERT INTO notifier_delivery AS d (
        recipient, notification, channel, address, day, lease, claimed_at, chunk, template, account,
        facts, attempts, resend, reason, status
    )
    SELECT recipient, notification, %(channel)s, address, %(day)s, %(lease)s, statement_timestamp(),
        chunk, template, CASE WHEN reason = 0 THEN %(account)s ELSE 0 END,
        (%(facts)s::text[])[fact_number], number - (reason <> 0)::int,
        -- On a conflict this column only carries `retry`; a new row is never a retry.
        retry, reason,
        CASE
            WHEN reason = 0 THEN {Status.SENDING}
            WHEN reason = {Reason.EXPIRED} THEN {Status.EXPIRED}
            WHEN reason IN ({Reason.CANCELLED}, {Reason.SUPERSEDED}) THEN {Status.CANCELLED}
            WHEN reason IN ({Reason.TEMPLATE_ERROR}, {Reason.NO_PROVIDER}) THEN {Status.FAILED}
            ELSE {Status.SKIPPED}
        END
    FROM decided WHERE reason <> -1
    ON CONFLICT (recipient, notification, channel, address, day) DO UPDATE SET
        lease = excluded.lease, chunk = excluded.chunk, attempts = excluded.attempts,
        reason = excluded.reason,
        -- Whatever stops the copy, the first message may still have arrived.
        status = CASE
            WHEN d.resend AND excluded.reason <> 0 THEN {Status.UNKNOWN} ELSE excluded.status
        END,
        claimed_at = CASE WHEN excluded.reason = 0 THEN excluded.claimed_at ELSE d.claimed_at END,
        account = CASE WHEN excluded.reason = 0 THEN excluded.account ELSE d.account END,
        template = CASE WHEN excluded.reason = 0 THEN excluded.template ELSE d.template END,
        facts = CASE WHEN excluded.reason = 0 THEN excluded.facts ELSE d.facts END
    WHERE d.status = {Status.PENDING} AND excluded.resend
        OR d.status IN ({Status.FAILED}, {Status.SKIPPED}, {Status.EXPIRED}, {Status.CANCELLED})
            AND d.chunk <> excluded.chunk
    RETURNING recipient, notification, address
)
SELECT position, reason FROM decided
WHERE reason <> 0 OR (recipient, notification, address) NOT IN (TABLE written)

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
    recipient_id, notification_id, channel, address_id, day, attempt, message_id
)
SELECT (m->>0)::bigint, (m->>1)::bigint, (m->>2)::int, (m->>3)::bigint, (m->>4)::date,
    (m->>5)::int, m->>6
FROM json_array_elements(%(rows)s::json) AS m

-- name: delete_pending
DELETE FROM notifier_pending
WHERE id = ANY(%(ids)s::bigint[]) AND lease_id = ANY(%(leases)s::bigint[])

-- name: release_pending
-- Work that was cancelled or moved while this worker held it must not sleep on.
UPDATE notifier_pending p
SET lease_id = NULL, address_id = given.address,
    due_at = CASE WHEN given.due_at <= statement_timestamp() OR EXISTS (
        SELECT FROM notifier_notification WHERE id = p.notification_id AND cancelled_at IS NOT NULL
    ) THEN p.due_at ELSE given.due_at END
FROM json_to_recordset(%(rows)s::json) AS given (
    id bigint, lease bigint, address bigint, due_at timestamptz
)
WHERE p.id = given.id AND p.lease_id = given.lease

-- name: renew_leases
UPDATE notifier_lease SET expires_at = statement_timestamp() + %(seconds)s * interval '1 second'
WHERE id = ANY(%(leases)s::bigint[])
RETURNING id

-- name: end_leases
DELETE FROM notifier_lease WHERE id = ANY(%(leases)s::bigint[])
RETURNING id

-- name: end_lapsed_lease
DELETE FROM notifier_lease WHERE id = (
    SELECT id FROM notifier_lease WHERE expires_at < statement_timestamp()
    ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED
)
RETURNING id
