import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models

import notifier.codes

# Critical types that have no limits, and a template for SMS.
DEFAULT_LIMITS = """
UPDATE notifier_notificationtype t SET limits = '[
    {"per": "address", "count": 5, "perSeconds": 600},
    {"per": "prefix", "count": 30, "perSeconds": 600}
]'
WHERE priority = 1 AND limits = '[]' AND EXISTS (
    SELECT FROM notifier_template WHERE template_version_id = t.template_version_id AND channel = 3
)
"""


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0028_restores"),
    ]

    operations = [
        migrations.AlterField(
            model_name="deadletter",
            name="channel",
            field=models.SmallIntegerField(choices=notifier.codes.channel_choices),
        ),
        migrations.AlterField(
            model_name="deliveryevent",
            name="channel",
            field=models.SmallIntegerField(choices=notifier.codes.channel_choices),
        ),
        migrations.AlterField(
            model_name="fanout",
            name="channel",
            field=models.SmallIntegerField(choices=notifier.codes.channel_choices),
        ),
        migrations.AlterField(
            model_name="notification",
            name="channels",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.SmallIntegerField(choices=notifier.codes.channel_choices),
                size=None,
            ),
        ),
        migrations.AlterField(
            model_name="notificationtype",
            name="channels",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.SmallIntegerField(choices=notifier.codes.channel_choices),
                size=None,
            ),
        ),
        migrations.AlterField(
            model_name="notificationtype",
            name="fallback_channel",
            field=models.SmallIntegerField(
                blank=True, choices=notifier.codes.channel_choices, null=True
            ),
        ),
        migrations.AlterField(
            model_name="pending",
            name="channel",
            field=models.SmallIntegerField(choices=notifier.codes.channel_choices),
        ),
        migrations.AlterField(
            model_name="providermessage",
            name="channel",
            field=models.SmallIntegerField(choices=notifier.codes.channel_choices),
        ),
        migrations.AlterField(
            model_name="reply",
            name="channel",
            field=models.SmallIntegerField(choices=notifier.codes.channel_choices),
        ),
        migrations.AlterField(
            model_name="suppression",
            name="channel",
            field=models.SmallIntegerField(choices=notifier.codes.channel_choices),
        ),
        migrations.AlterField(
            model_name="template",
            name="channel",
            field=models.SmallIntegerField(choices=notifier.codes.channel_choices),
        ),
        migrations.AddField(
            model_name="pending",
            name="reason",
            field=models.SmallIntegerField(
                choices=notifier.codes.reason_choices,
                db_default=0,
                help_text="Why a worker last put it off, if known.",
            ),
        ),
        migrations.CreateModel(
            name="RefusedRequests",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("period", models.DateTimeField()),
                ("last_at", models.DateTimeField(verbose_name="last refused")),
                (
                    "recipient_id",
                    models.BigIntegerField(db_index=True, help_text="0 for users who are unknown."),
                ),
                ("per", models.CharField(max_length=10, verbose_name="limit per")),
                ("country", models.CharField(blank=True, max_length=3)),
                ("prefix", models.CharField(blank=True, db_index=True, max_length=20)),
                ("count", models.IntegerField()),
                (
                    "type",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="notifier.notificationtype",
                    ),
                ),
            ],
            options={
                "verbose_name": "refused requests",
                "verbose_name_plural": "refused requests",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("period", "type", "recipient_id", "per", "country", "prefix"),
                        name="refusedrequests_key",
                    )
                ],
            },
        ),
        migrations.RunSQL(DEFAULT_LIMITS, migrations.RunSQL.noop),
    ]
