-- name: first_items
-- Returns the digest of each item, in the order of the digests.
SELECT digest.id FROM unnest(%(digests)s::bigint[]) AS digest (id) CROSS JOIN LATERAL (
    SELECT FROM notifier_digestitem WHERE digest_id = digest.id OFFSET 0
) AS item
LIMIT %(limit)s

-- name: leave_out_expired
-- Those that last longest always stay. If they have expired too, the claim records that.
UPDATE notifier_digestitem SET left_out = {Reason.EXPIRED}
WHERE id = ANY(ARRAY(
    SELECT item.id FROM unnest(%(digests)s::bigint[]) AS digest (id)
    CROSS JOIN LATERAL (
        SELECT e.id, n.expires_at, max(n.expires_at) OVER () AS last_expiry
        FROM notifier_digestitem e CROSS JOIN LATERAL (
            SELECT expires_at FROM notifier_notification WHERE id = e.notification_id OFFSET 0
        ) AS n
        WHERE e.digest_id = digest.id AND e.left_out = {Reason.NONE}
    ) AS item
    WHERE item.expires_at < least(%(soon)s, item.last_expiry)
))
RETURNING notification_id, digest_id

-- name: fill
-- The new revision holds back whatever a worker has rendered from the earlier items.
UPDATE notifier_notification digest
SET kind = {NotificationKind.CLOSED_DIGEST}, revision = revision + 1, (data, expires_at, cancelled_at) = (
    SELECT
        jsonb_build_object('count', count(*), 'items', ARRAY(
            SELECT data FROM (
                SELECT first.id, n.data, sum(octet_length(n.data::text)) OVER (
                    ORDER BY first.id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
                ) AS bytes_before
                FROM (
                    SELECT id, notification_id FROM notifier_digestitem
                    WHERE digest_id = digest.id AND left_out = {Reason.NONE} ORDER BY id
                    LIMIT (SELECT max_items FROM notifier_digest WHERE notification_id = digest.id)
                ) AS first CROSS JOIN LATERAL (
                    SELECT data FROM notifier_notification WHERE id = first.notification_id OFFSET 0
                ) AS n
            ) AS item
            WHERE coalesce(bytes_before, 0) < %(max_bytes)s ORDER BY id
        )),
        coalesce(min(n.expires_at), digest.expires_at),
        CASE WHEN count(*) = 0 THEN statement_timestamp() ELSE digest.cancelled_at END
    FROM notifier_digestitem e CROSS JOIN LATERAL (
        SELECT expires_at FROM notifier_notification WHERE id = e.notification_id OFFSET 0
    ) AS n
    WHERE e.digest_id = digest.id AND e.left_out = {Reason.NONE}
)
WHERE id = ANY(%(digests)s::bigint[])
