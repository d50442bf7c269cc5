import django.db.models.deletion
from django.db import migrations, models

# The foreign key is added when the migration ends, and so is checked in one pass.
FILL = """
INSERT INTO notifier_lastevent (recipient_id, name, at)
SELECT recipient_id, name, max(at) FROM notifier_userevent
WHERE recipient_id IN (SELECT id FROM notifier_recipient)
GROUP BY 1, 2 ORDER BY 1, 2
"""


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0030_urgent_fanouts"),
    ]

    operations = [
        migrations.CreateModel(
            name="LastEvent",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "recipient",
                        "name",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                (
                    "at",
                    models.DateTimeField(
                        help_text="By the caller's clock, which may be five minutes ahead."
                    ),
                ),
                (
                    "recipient",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="notifier.recipient",
                    ),
                ),
            ],
        ),
        migrations.RunSQL(FILL, migrations.RunSQL.noop),
    ]
