import django.db.models.deletion
from django.db import migrations, models

NAME_EVENTS = """
INSERT INTO notifier_eventname (name, last_seen)
SELECT name, max(at)::date FROM notifier_lastevent GROUP BY 1
"""


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0032_stats"),
    ]

    operations = [
        migrations.CreateModel(
            name="EventName",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=200, unique=True)),
                ("last_seen", models.DateField()),
            ],
        ),
        migrations.CreateModel(
            name="Automation",
            fields=[],
            options={
                "proxy": True,
                "default_permissions": ["view", "add", "change"],
                "indexes": [],
                "constraints": [],
            },
            bases=("notifier.notificationtype",),
        ),
        migrations.AddField(
            model_name="notificationtype",
            name="trigger",
            field=models.JSONField(
                blank=True, help_text="The event that schedules it, as the API gives it.", null=True
            ),
        ),
        migrations.AddField(
            model_name="notificationtype",
            name="trigger_revision",
            field=models.IntegerField(
                db_default=0, default=0, help_text="Raised to stop all who wait on its trigger."
            ),
        ),
        migrations.AddField(
            model_name="userevent",
            name="data",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AlterField(
            model_name="notification",
            name="kind",
            field=models.SmallIntegerField(
                choices=[
                    (0, "For one person"),
                    (1, "Digest Item"),
                    (2, "Open Digest"),
                    (3, "Closed Digest"),
                    (4, "For an audience"),
                    (5, "A campaign's test"),
                    (6, "Support's copy"),
                    (7, "Scheduled by a user's event"),
                ]
            ),
        ),
        migrations.CreateModel(
            name="FirstSend",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "recipient_id",
                        "type",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("recipient_id", models.BigIntegerField()),
                ("at", models.DateTimeField()),
                (
                    "type",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="notifier.notificationtype",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TriggeredMessage",
            fields=[
                (
                    "notification",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="notifier.notification",
                    ),
                ),
                ("recipient_id", models.BigIntegerField()),
                (
                    "revision",
                    models.IntegerField(
                        help_text="Its type's `trigger_revision` when it was scheduled."
                    ),
                ),
                (
                    "state",
                    models.SmallIntegerField(
                        choices=[
                            (1, "Waiting"),
                            (2, "Sent"),
                            (3, "Stopped"),
                            (4, "Skipped"),
                            (5, "Failed"),
                        ],
                        db_default=1,
                    ),
                ),
                ("event_at", models.DateTimeField()),
                (
                    "due_at",
                    models.DateTimeField(
                        help_text="For a late report, this is before it was scheduled."
                    ),
                ),
                (
                    "type",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="notifier.notificationtype",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("state", 1)),
                        fields=["recipient_id", "type"],
                        name="triggeredmessage_waiting",
                    ),
                    models.Index(
                        fields=["type", "state", "revision"], name="triggeredmessage_counts"
                    ),
                ],
            },
        ),
        migrations.RunSQL(NAME_EVENTS, migrations.RunSQL.noop),
    ]
