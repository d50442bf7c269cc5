import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("notifier", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Match",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                (
                    "key",
                    models.CharField(
                        help_text="The caller's id for it.",
                        max_length=200,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                (
                    "starts_at",
                    models.DateTimeField(
                        blank=True, help_text="Empty while it is delayed.", null=True
                    ),
                ),
                ("cancelled", models.BooleanField(default=False)),
                ("remind_before_seconds", models.PositiveIntegerField(default=1800)),
                ("window_seconds", models.PositiveIntegerField(default=300)),
                (
                    "entrants",
                    models.IntegerField(
                        default=0, help_text="Kept so that no page counts entries."
                    ),
                ),
                (
                    "changed_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
            ],
            options={
                "verbose_name_plural": "matches",
                "permissions": [("move_match", "Can move or cancel a match")],
                "indexes": [models.Index(fields=["starts_at"], name="match_start")],
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "match",
                        "recipient",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "teams",
                    models.TextField(help_text="JSON: each team's id, with its players' numbers."),
                ),
                (
                    "players",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.IntegerField(),
                        help_text="Everyone in any of the teams, once.",
                        size=None,
                    ),
                ),
                (
                    "recipient",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="notifier.recipient",
                    ),
                ),
                (
                    "match",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="entries",
                        to="matches.match",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "entries",
            },
        ),
        migrations.CreateModel(
            name="Lineup",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("version", models.PositiveIntegerField()),
                ("sides", models.JSONField()),
                (
                    "playing",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.IntegerField(),
                        help_text="The numbers of both sides' players.",
                        size=None,
                    ),
                ),
                ("published_at", models.DateTimeField()),
                (
                    "match",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="lineups",
                        to="matches.match",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("match", "version"), name="lineup_key")
                ],
            },
        ),
        migrations.CreateModel(
            name="MatchJob",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[("lineup_reminder", "Reminder"), ("lineup_alert", "Alert")],
                        max_length=30,
                    ),
                ),
                ("fire_at", models.DateTimeField(blank=True, null=True)),
                ("version", models.PositiveIntegerField(default=0)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting for a start time"),
                            ("scheduled", "Scheduled"),
                            ("claimed", "Claimed"),
                            ("fired", "Fired"),
                            ("cancelled", "Cancelled"),
                            ("expired", "Expired"),
                        ],
                        max_length=10,
                    ),
                ),
                ("leased_until", models.DateTimeField(blank=True, null=True)),
                (
                    "follow_up_by",
                    models.DateTimeField(
                        blank=True,
                        help_text="When an alert beside a reminder runs again.",
                        null=True,
                    ),
                ),
                (
                    "earlier_notification",
                    models.ForeignKey(
                        blank=True,
                        help_text="The one it sent before the match was put off for a day or more.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="notifier.notification",
                    ),
                ),
                (
                    "fanout",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="notifier.fanout",
                    ),
                ),
                (
                    "match",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="matches.match",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("status__in", ["scheduled", "claimed"])),
                        fields=["fire_at"],
                        name="matchjob_due",
                    ),
                    models.Index(
                        condition=models.Q(("follow_up_by__isnull", False)),
                        fields=["follow_up_by"],
                        name="matchjob_follow_up",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("match", "kind"), name="matchjob_key")
                ],
            },
        ),
        migrations.CreateModel(
            name="Player",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("key", models.CharField(max_length=200)),
                (
                    "match",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="players",
                        to="matches.match",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("match", "key"), name="player_key")
                ],
            },
        ),
    ]
