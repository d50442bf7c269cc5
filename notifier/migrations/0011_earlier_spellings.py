from django.db import migrations

# An APNs token that is stored in several cases stays with whoever registered it last.
TOKENS = """
UPDATE notifier_address SET state = 3 WHERE id IN (
    SELECT id FROM (
        SELECT id, row_number() OVER (
            PARTITION BY lower(value COLLATE "C") ORDER BY registered_at DESC, id DESC
        ) AS place
        FROM notifier_address
        WHERE channel = 1 AND state = 1 AND platform = 'apns' AND value ~ '^[0-9a-fA-F]+$'
    ) AS ranked WHERE place > 1
)
"""

# What a carrier reported for a Mexican mobile as +521… now holds for the number as it is stored.
NUMBERS = """
INSERT INTO notifier_suppression (digest, channel, cause, sender, created_at)
SELECT encode(sha256(convert_to(a.value, 'UTF8')), 'hex'), s.channel, s.cause, s.sender, s.created_at
FROM notifier_address a JOIN notifier_suppression s
    ON s.digest = encode(sha256(convert_to('+521' || substr(a.value, 4), 'UTF8')), 'hex')
WHERE a.channel = 3 AND starts_with(a.value, '+52')
ON CONFLICT DO NOTHING
"""


class Migration(migrations.Migration):
    dependencies = [("notifier", "0010_upload_options")]

    operations = [
        migrations.RunSQL(TOKENS, migrations.RunSQL.noop),
        migrations.RunSQL(NUMBERS, migrations.RunSQL.noop),
    ]
