import django.contrib.postgres.fields
from django.db import migrations, models

# If this is an older backup, its newest notification tells roughly when it was taken.
IDENTITY = """
CREATE MATERIALIZED VIEW notifier_identity AS SELECT gen_random_uuid() AS identity;
INSERT INTO notifier_databasestate (identity, tick, ticked_at, stopped_at)
SELECT identity, 1, at, at FROM notifier_identity, coalesce(
    (SELECT created_at FROM notifier_notification ORDER BY id DESC LIMIT 1), now()
) AS at;
"""


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0027_consent"),
    ]

    operations = [
        migrations.CreateModel(
            name="DatabaseState",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "identity",
                    models.UUIDField(help_text="What the view notifier_identity should hold."),
                ),
                (
                    "tick",
                    models.BigIntegerField(
                        help_text="A count, so that no step of the clock can move it."
                    ),
                ),
                ("ticked_at", models.DateTimeField()),
                (
                    "stopped_at",
                    models.DateTimeField(help_text="The last tick before the server was started."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Restore",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("backed_up_at", models.DateTimeField(help_text="The backup's last tick.")),
                ("noticed_at", models.DateTimeField()),
                ("server_started_at", models.DateTimeField()),
                (
                    "feed_ended_at",
                    models.BigIntegerField(help_text="The feed's last position in the backup."),
                ),
                (
                    "feed_resumed_at",
                    models.BigIntegerField(help_text="The position that it went on from."),
                ),
                (
                    "held",
                    models.IntegerField(help_text="How many deliveries were held as unknown."),
                ),
                (
                    "notes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        default=list,
                        help_text="What the apps did.",
                        size=None,
                    ),
                ),
                (
                    "paused_types",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.SmallIntegerField(),
                        default=list,
                        help_text="Those that its release resumes.",
                        size=None,
                    ),
                ),
                (
                    "released",
                    models.BooleanField(default=False, help_text="Until then, marketing is held."),
                ),
            ],
        ),
        migrations.RunSQL(IDENTITY, "DROP MATERIALIZED VIEW notifier_identity"),
    ]
