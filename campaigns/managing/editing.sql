-- name: lock_key
SELECT pg_advisory_xact_lock(hashtext('campaign key'), hashtext(%(key)s))

-- name: hold_recipients
-- Keeps them from being erased until the transaction ends.
SELECT count(*) FROM unnest(%(user_ids)s::text[]) AS given (user_id)
CROSS JOIN LATERAL (
    SELECT FROM notifier_recipient WHERE user_id = given.user_id OFFSET 0 FOR KEY SHARE
) AS r

-- name: add_members
-- OFFSET 0 keeps these index probes, whatever the statistics say.
INSERT INTO campaigns_member (campaign_id, recipient_id)
SELECT %(campaign)s, r.id FROM unnest(%(user_ids)s::text[]) AS given (user_id)
CROSS JOIN LATERAL (SELECT id FROM notifier_recipient WHERE user_id = given.user_id OFFSET 0) AS r

-- name: unknown
SELECT user_id FROM unnest(%(user_ids)s::text[]) AS given (user_id)
WHERE NOT EXISTS (SELECT FROM notifier_recipient WHERE user_id = given.user_id OFFSET 0)
