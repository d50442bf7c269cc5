-- name: take_turns
-- A group's first items have no digest to lock yet, and must not open one each.
SELECT pg_advisory_xact_lock(hashtext('digests'), lock) FROM unnest(%(locks)s::int[]) AS lock

-- name: hold_people
-- An erasure locks the person and then their digests, so we do too. The time is the database's,
-- since a site whose clock is behind would find another's window too long, and open a second.
SELECT statement_timestamp(), coalesce(json_object_agg(id, timezone), '{}')
FROM unnest(%(recipients)s::bigint[]) AS wanted (person)
CROSS JOIN LATERAL (
    SELECT id, timezone FROM notifier_recipient WHERE id = person FOR KEY SHARE
) AS alive

-- name: lock_open
-- One that a worker is closing is waited for, and is then no longer open.
SELECT d.group, d.closes_at, n.template_version_id, d.max_items, d.notification_id
FROM (
    SELECT own.* FROM unnest(%(groups)s::uuid[]) AS wanted (hash)
    CROSS JOIN LATERAL (
        SELECT notification_id, "group", closes_at, max_items FROM notifier_digest
        WHERE "group" = hash AND closes_at > %(now)s OFFSET 0
    ) AS own
    ORDER BY notification_id OFFSET 0
) AS d
CROSS JOIN LATERAL (
    SELECT template_version_id FROM notifier_notification
    WHERE id = d.notification_id AND kind = {NotificationKind.OPEN_DIGEST} FOR NO KEY UPDATE
) AS n
