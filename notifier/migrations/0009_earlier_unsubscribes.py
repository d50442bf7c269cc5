from django.db import migrations

# Mail that a person has switched off by its link, and that is still off, is now off for their
# mailbox. Where that is every type, those that they have since switched on stay exempt.
UNSUBSCRIBES = """
WITH by_link AS (
    SELECT p.recipient_id, p.type_key FROM notifier_preference p
    JOIN (
        SELECT DISTINCT ON (recipient_id, type_key) recipient_id, type_key, source
        FROM notifier_preferencechange WHERE channel = 2 ORDER BY recipient_id, type_key, id DESC
    ) AS latest USING (recipient_id, type_key)
    WHERE p.channel = 2 AND NOT p.enabled AND source IN ('Unsubscribe page', 'One-click unsubscribe')
), choices AS (
    SELECT recipient_id, type_key, true AS holds FROM by_link
    UNION ALL
    SELECT recipient_id, p.type_key, false FROM by_link JOIN notifier_preference p USING (recipient_id)
    WHERE by_link.type_key = '*' AND p.channel = 2 AND p.enabled
)
INSERT INTO notifier_unsubscribe (digest, type_key, holds)
SELECT encode(sha256(convert_to(lower(a.value COLLATE "C"), 'UTF8')), 'hex'), type_key, bool_or(holds)
FROM choices JOIN notifier_address a USING (recipient_id)
WHERE a.channel = 2 AND a.state = 1
GROUP BY 1, 2
ON CONFLICT DO NOTHING
"""


class Migration(migrations.Migration):
    dependencies = [("notifier", "0008_message_cost")]

    operations = [migrations.RunSQL(UNSUBSCRIBES, migrations.RunSQL.noop)]
