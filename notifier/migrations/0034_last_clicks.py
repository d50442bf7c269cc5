import django.db.models.deletion
from django.db import migrations, models

FILL = """
INSERT INTO notifier_lastclick (recipient_id, at)
SELECT recipient_id, max(at) FROM notifier_engagement
WHERE kind = 'clicked' AND recipient_id IN (SELECT id FROM notifier_recipient)
GROUP BY 1 ORDER BY 1
"""


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0033_triggers"),
    ]

    operations = [
        migrations.CreateModel(
            name="LastClick",
            fields=[
                (
                    "recipient",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="notifier.recipient",
                    ),
                ),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.RunSQL(FILL, migrations.RunSQL.noop),
    ]
