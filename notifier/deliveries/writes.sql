-- name: claim, prepared
-- Returns the rows that are not to be sent. Reason -1 means held: nothing was written, and the
-- row must be prepared again. Reason 0 means that its delivery exists already.
WITH lease AS (
    -- Recovery cannot take the lease away until this statement has committed.
    SELECT FROM notifier_lease WHERE id = %(lease)s FOR KEY SHARE
), run AS MATERIALIZED (
    SELECT given.position, given.notification, given.chunk, t.id AS type, t.key, t.mandatory,
        t.default_enabled, t.cap_seconds,
        -- The names by which a choice covers the type, the narrowest first.
        ARRAY[t.key, t.category, '*']::text[] AS names,
        -- Most types have no block at all, and so are spared two probes for each person.
        EXISTS (SELECT FROM notifier_block WHERE category IN (t.key, t.category) OFFSET 0) AS has_blocks,
        -- Staff ask for a test or a copy, one at a time, so neither is capped.
        CASE WHEN n.kind NOT IN ({NotificationKind.TEST}, {NotificationKind.RESEND})
            THEN t.cap_count END AS cap_count,
        CASE
            WHEN n.id IS NULL OR NOT EXISTS (SELECT FROM lease) THEN -1
            WHEN n.cancelled_at IS NOT NULL THEN {Reason.CANCELLED}
            WHEN n.kind = {NotificationKind.TRIGGERED} AND t.trigger_revision <> (
                SELECT revision FROM notifier_triggeredmessage WHERE notification_id = n.id
            ) THEN {Reason.CANCELLED}
            WHEN (SELECT state FROM notifier_fanout WHERE id = given.fanout) = {FanoutState.CANCELLED}
                THEN {Reason.SUPERSEDED}
            WHEN n.expires_at <= statement_timestamp() THEN {Reason.EXPIRED}
            WHEN n.paused OR t.paused OR n.revision <> given.revision THEN -1
        END AS stop
    FROM unnest(
        %(notifications)s::bigint[], %(revisions)s::int[], %(fanouts)s::int[], %(chunks)s::int[]
    ) WITH ORDINALITY AS given (notification, revision, fanout, chunk, position)
    LEFT JOIN LATERAL (
        SELECT id, type_id, kind, cancelled_at, expires_at, paused, revision
        FROM notifier_notification WHERE id = given.notification OFFSET 0
    ) AS n ON true
    LEFT JOIN notifier_notificationtype t ON t.id = n.type_id
), judged AS MATERIALIZED (
    SELECT given.position, given.recipient, given.address, given.template, given.number, given.retry,
        given.variables_index, given.segments, run.notification, run.chunk, run.type, run.cap_seconds,
        run.cap_count IS NOT NULL AND NOT given.retry AS capped,
        CASE
            WHEN run.stop IS NOT NULL THEN CASE WHEN %(records_stops)s THEN run.stop ELSE -1 END
            WHEN given.skip_reason NOT IN (0, {Reason.HOLDOUT}) THEN given.skip_reason
            WHEN %(channel)s NOT IN ({channels.STORED})
                AND coalesce(a.state, 0) NOT IN ({AddressState.ACTIVE}, {AddressState.ONE_OFF}) THEN -1
            WHEN run.has_blocks AND EXISTS (
                SELECT FROM (
                    SELECT category, until FROM notifier_block WHERE recipient_id = given.recipient
                    UNION ALL
                    SELECT category, until FROM notifier_block
                    WHERE digest = a.digest AND %(channel)s IN ({channels.SUPPRESSIBLE})
                    OFFSET 0
                ) AS block
                WHERE category = ANY(run.names) AND coalesce(until > statement_timestamp(), true)
            ) THEN {Reason.BLOCKED}
            -- This is the rule of `people/choices.py`, for the person and then for the address.
            WHEN NOT run.mandatory AND EXISTS (
                WITH choice AS MATERIALIZED (
                    SELECT true AS is_own, type_key, channel, enabled FROM notifier_preference
                    WHERE recipient_id = given.recipient
                    UNION ALL
                    SELECT false, type_key, channel, enabled FROM notifier_hashedpreference
                    WHERE digest = a.digest AND %(channel)s IN ({channels.SUPPRESSIBLE})
                )
                SELECT FROM choice AS wide
                WHERE NOT enabled AND type_key = ANY(run.names) AND channel IN (%(channel)s, 0)
                    AND NOT EXISTS (
                        SELECT FROM choice
                        WHERE enabled AND is_own = wide.is_own AND channel IN (%(channel)s, wide.channel)
                            AND type_key = ANY(run.names[:array_position(run.names, wide.type_key)])
                        OFFSET 0
                    )
            ) THEN {Reason.OPTED_OUT}
            WHEN NOT run.mandatory AND NOT run.default_enabled AND NOT EXISTS (
                SELECT FROM notifier_preference
                WHERE recipient_id = given.recipient AND type_key = run.key AND enabled
                    AND channel IN (%(channel)s, 0)
                OFFSET 0
            ) THEN {Reason.OPTED_OUT}
            WHEN %(channel)s IN ({channels.NEED_OPT_IN}) AND NOT run.mandatory AND NOT EXISTS (
                SELECT FROM notifier_preference
                WHERE recipient_id = given.recipient AND channel = %(channel)s AND enabled
                    AND type_key = ANY(run.names)
                OFFSET 0
            ) THEN {Reason.OPTED_OUT}
            WHEN %(channel)s IN ({channels.SUPPRESSIBLE}) AND EXISTS (
                SELECT FROM notifier_suppression
                WHERE channel = %(channel)s AND digest = a.digest
                    AND (NOT run.mandatory OR sender IN ('*', %(sender)s))
                OFFSET 0
            ) THEN {Reason.SUPPRESSED}
            -- The holdout must pass every test that the others do, and uses none of its cap.
            WHEN given.skip_reason = {Reason.HOLDOUT} AND NOT given.retry AND EXISTS (
                SELECT FROM notifier_capcounter
                WHERE recipient = given.recipient AND type = run.type
                    AND resets_at > statement_timestamp()
                    AND cardinality(notifications) >= run.cap_count
                OFFSET 0
            ) THEN {Reason.FREQUENCY_CAP}
            ELSE given.skip_reason
        END AS reason
    FROM unnest(
        %(runs)s::int[], %(recipients)s::bigint[], %(addresses)s::bigint[], %(templates)s::int[],
        %(numbers)s::int[], %(retries)s::bool[], %(skip_reasons)s::int[], %(variables_indexes)s::int[],
        %(segments)s::int[]
    ) WITH ORDINALITY AS given (
        run, recipient, address, template, number, retry, skip_reason, variables_index, segments, position
    )
    JOIN run ON run.position = given.run
    LEFT JOIN LATERAL (
        SELECT state,
            CASE WHEN %(channel)s IN ({channels.SUPPRESSIBLE}) THEN {address_digest} END AS digest
        FROM notifier_address a WHERE id = given.address OFFSET 0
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
    SELECT position, recipient, notification, address, chunk, template, number, retry, variables_index,
        type, segments,
        CASE
            WHEN reason = 0 AND capped AND (recipient, type) NOT IN (TABLE under_cap)
                THEN {Reason.FREQUENCY_CAP}
            ELSE reason
        END AS reason
    FROM judged
), written AS (
    INSERT INTO notifier_delivery AS d (
        recipient, notification, channel, address, day, lease, claimed_at, chunk, template, account,
        type, segments, variables, attempts, resend, reason, status
    )
    SELECT recipient, notification, %(channel)s, address, %(day)s, %(lease)s, statement_timestamp(),
        chunk, template, CASE WHEN reason = 0 THEN %(account)s ELSE 0 END,
        type, coalesce(segments, 0),
        (%(variables)s::text[])[variables_index], number - (reason <> 0)::int,
        -- On a conflict this column only carries `retry`; a new row is never a retry.
        retry, reason,
        CASE
            WHEN reason = 0 THEN {Status.SENDING}
            WHEN reason = {Reason.EXPIRED} THEN {Status.EXPIRED}
            WHEN reason IN ({Reason.CANCELLED}, {Reason.SUPERSEDED}) THEN {Status.CANCELLED}
            WHEN reason IN ({Reason.TEMPLATE_ERROR}, {Reason.NO_PROVIDER}, {Reason.INTERNAL_ERROR})
                THEN {Status.FAILED}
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
        segments = CASE WHEN excluded.reason = 0 THEN excluded.segments ELSE d.segments END,
        template = CASE WHEN excluded.reason = 0 THEN excluded.template ELSE d.template END,
        variables = CASE WHEN excluded.reason = 0 THEN excluded.variables ELSE d.variables END
    WHERE d.status = {Status.PENDING} AND excluded.resend
        OR d.status IN ({Status.FAILED}, {Status.SKIPPED}, {Status.EXPIRED}, {Status.CANCELLED})
            AND d.chunk <> excluded.chunk
    RETURNING recipient, notification, address
)
SELECT position, reason FROM decided
WHERE reason <> 0 OR (recipient, notification, address) NOT IN (TABLE written)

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

-- name: deliver_to_inbox, prepared
-- Every row exists, but an upsert always probes the index, while UPDATE ... FROM may scan the day.
INSERT INTO notifier_delivery (
    recipient, notification, channel, address, day, lease, claimed_at, chunk, template, status,
    reason, attempts, account, resend
)
SELECT recipient, notification, {Channel.INBOX}, %(address)s, %(day)s, 0, statement_timestamp(),
    0, 0, 0, 0, 0, 0, false
FROM unnest(%(recipients)s::bigint[], %(notifications)s::bigint[]) AS given (recipient, notification)
ON CONFLICT (recipient, notification, channel, address, day)
DO UPDATE SET status = {Status.DELIVERED}, confirmed = true

-- name: store
UPDATE notifier_delivery
SET status = %(status)s, reason = %(reason)s, attempts = %(attempts)s, resend = %(resend)s,
    confirmed = %(confirmed)s, message_id = %(message_id)s
WHERE (recipient, notification, channel, address, day)
    = (%(recipient)s, %(notification)s, %(channel)s, %(address)s, %(day)s)

-- name: queue_callback
-- Until a notification has finished, its first callback is still to come. A digest's news is
-- for the callers of its items.
INSERT INTO notifier_callback (caller_id, notification_id, recipient_id, kind)
SELECT caller_id, id, recipient_id, 'notification.updated' FROM notifier_notification
WHERE id = ANY(%(notification)s::bigint || ARRAY(
        SELECT notification_id FROM notifier_digestitem
        WHERE digest_id = %(notification)s AND left_out = {Reason.NONE}
    )) AND finished_at IS NOT NULL
    AND (SELECT callback_url <> '' FROM notifier_caller WHERE id = caller_id)

-- name: restart
-- An upsert always probes the index, while UPDATE ... FROM may scan the whole partition.
-- A message whose outcome is unknown goes again as a copy.
WITH restarted AS (
    INSERT INTO notifier_delivery AS d (
        recipient, notification, channel, address, day, status, lease, claimed_at, chunk, template,
        reason, attempts, account, resend
    )
    SELECT recipient, %(notification)s, channel, address, %(day)s, status, 0, now(), 0, 0, 0, 0, 0,
        false
    FROM unnest(
        %(recipients)s::bigint[], %(channels)s::int[], %(addresses)s::bigint[], %(statuses)s::int[]
    ) AS given (recipient, channel, address, status)
    ON CONFLICT (recipient, notification, channel, address, day) DO UPDATE
    SET status = {Status.PENDING}, reason = {Reason.REPLAYED}, resend = d.status = {Status.UNKNOWN}
    WHERE d.status = excluded.status
    RETURNING recipient, notification, channel, address, chunk, attempts
), no_longer_dead AS (
    DELETE FROM notifier_deadletter WHERE id = ANY(ARRAY(
        SELECT (
            SELECT id FROM notifier_deadletter
            WHERE (recipient_id, notification_id, channel, address_id)
                = (r.recipient, r.notification, r.channel, r.address)
        ) FROM restarted r
    ))
)
SELECT recipient, channel, address, chunk, attempts FROM restarted

-- name: delete_unaddressed
-- These failed before an address was chosen. The replay writes a row for each address instead.
DELETE FROM notifier_delivery
WHERE recipient = ANY(%(recipients)s::bigint[]) AND notification = %(notification)s
    AND day = %(day)s AND address = 0 AND status = {Status.PENDING}

-- name: hold_after_restore
-- The attempt that may have been made is counted, so that its receipt can settle the delivery.
INSERT INTO notifier_delivery AS d (
    recipient, notification, channel, address, day, chunk, status, reason, attempts, lease,
    claimed_at, template, account, resend, type
)
SELECT recipient, notification, channel, address, day, chunk, {Status.UNKNOWN}, {Reason.RESTORED}, 1,
    0, statement_timestamp(), 0, 0, false,
    coalesce((SELECT type_id FROM notifier_notification WHERE id = notification), 0)
FROM json_to_recordset(%(rows)s::json) AS given (
    recipient bigint, notification bigint, channel smallint, address bigint, day date, chunk int
)
ON CONFLICT (recipient, notification, channel, address, day) DO UPDATE
SET status = excluded.status, reason = excluded.reason,
    attempts = d.attempts + (d.status = {Status.PENDING})::int
WHERE d.status IN ({Status.PENDING}, {Status.SENDING})
RETURNING recipient, notification, channel, address, day

-- name: anonymize
UPDATE notifier_delivery SET message_id = NULL, variables = NULL
WHERE recipient = ANY(%(recipients)s::bigint[])

-- name: note_complaint
UPDATE notifier_delivery SET complained = true
WHERE (recipient, notification, channel, address, day)
    = (%(recipient)s, %(notification)s, %(channel)s, %(address)s, %(day)s)

-- name: backfill
-- Once a person is erased, only the template still tells their notification's type.
UPDATE notifier_delivery d SET
    type = coalesce(
        (SELECT type_id FROM notifier_notification WHERE id = d.notification),
        (
            SELECT v.type_id FROM notifier_template t
            JOIN notifier_templateversion v ON v.id = t.template_version_id WHERE t.id = d.template
        ),
        0
    ),
    segments = CASE WHEN channel = {Channel.SMS} AND attempts > 0 THEN greatest(1, segments, (
        SELECT max(m.segments) FROM notifier_providermessage m
        WHERE (recipient_id, notification_id, address_id) = (d.recipient, d.notification, d.address)
    )) ELSE 0 END,
    complained = complained OR channel = {Channel.EMAIL} AND EXISTS (
        SELECT FROM notifier_deliveryevent
        WHERE (recipient_id, notification_id, address_id) = (d.recipient, d.notification, d.address)
            AND kind = 'receipt' AND detail ^@ 'complained'
        OFFSET 0
    )
WHERE day = %(day)s AND recipient > %(after)s AND recipient <= %(through)s AND type IS NULL
