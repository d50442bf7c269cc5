-- name: add
-- The lock waits for an erasure under way, and then leaves that person out.
INSERT INTO campaigns_follower (topic, recipient_id)
SELECT %(topic)s, r.id FROM unnest(%(recipients)s::bigint[]) AS person (id)
CROSS JOIN LATERAL (SELECT id FROM notifier_recipient WHERE id = person.id FOR KEY SHARE) AS r
ON CONFLICT DO NOTHING

-- name: remove
DELETE FROM campaigns_follower WHERE ctid = ANY(ARRAY(
    SELECT f.ctid FROM unnest(%(recipients)s::bigint[]) AS person (id)
    CROSS JOIN LATERAL (
        SELECT ctid FROM campaigns_follower
        WHERE topic = %(topic)s AND recipient_id = person.id FOR UPDATE
    ) AS f
))

-- name: in_range
-- Each topic's first ids are enough to find the first of their union.
SELECT ARRAY(
    SELECT DISTINCT f.recipient_id FROM unnest(%(topics)s::text[]) AS wanted (topic)
    CROSS JOIN LATERAL (
        SELECT recipient_id FROM campaigns_follower
        WHERE topic = wanted.topic AND recipient_id > %(after)s AND recipient_id <= %(through)s
        ORDER BY recipient_id LIMIT %(limit)s
    ) AS f
    ORDER BY 1 LIMIT %(limit)s
)

-- name: among
-- OFFSET 0 keeps this one index probe per person, whatever the statistics say.
SELECT person.id FROM unnest(%(recipients)s::bigint[]) AS person (id)
WHERE EXISTS (
    SELECT FROM campaigns_follower
    WHERE topic = ANY(%(topics)s::text[]) AND recipient_id = person.id OFFSET 0
)
ORDER BY 1

-- name: page
SELECT recipient_id, (SELECT user_id FROM notifier_recipient WHERE id = f.recipient_id)
FROM (
    SELECT recipient_id FROM campaigns_follower
    WHERE topic = %(topic)s AND recipient_id < %(before)s
    ORDER BY recipient_id DESC LIMIT %(limit)s
) AS f
ORDER BY recipient_id DESC
