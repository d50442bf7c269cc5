-- name: copy_members
INSERT INTO campaigns_member (campaign_id, recipient_id)
SELECT %(run)s, recipient_id FROM campaigns_member WHERE campaign_id = %(series)s
