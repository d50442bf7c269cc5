import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0002_delivery"),
    ]

    operations = [
        migrations.CreateModel(
            name="Erasure",
            fields=[
                ("recipient_id", models.BigIntegerField(primary_key=True, serialize=False)),
                (
                    "last_lease",
                    models.BigIntegerField(
                        help_text="Workers with a later lease began after the person was gone.",
                        null=True,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LimitCounter",
            fields=[
                (
                    "key",
                    models.CharField(
                        help_text="A hash of the limit and what it counts.",
                        max_length=64,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("used", models.IntegerField()),
                ("resets_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="StandbyBucket",
            fields=[
                (
                    "account",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="standby",
                        serialize=False,
                        to="notifier.account",
                    ),
                ),
                ("tokens", models.FloatField()),
                ("filled_at", models.DateTimeField()),
                (
                    "used_until",
                    models.DateTimeField(help_text="Until then, Redis's bucket leaves it a share."),
                ),
                ("shut_until", models.DateTimeField()),
                ("failures", models.IntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("filename", models.CharField(max_length=255)),
                ("content_type", models.CharField(max_length=255)),
                ("content", models.BinaryField()),
                (
                    "notification",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attachments",
                        to="notifier.notification",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tombstone",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("user_id_hash", models.BinaryField()),
                (
                    "erased_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), db_index=True
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Layout",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("key", models.CharField(max_length=100, unique=True)),
                ("version", models.PositiveIntegerField(default=0)),
                ("source", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="LayoutVersion",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("version", models.PositiveIntegerField()),
                ("source", models.TextField()),
                ("author", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "layout",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="notifier.layout",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("layout", "version"), name="layout_version_key")
                ],
            },
        ),
        migrations.CreateModel(
            name="TypeOptions",
            fields=[
                (
                    "type",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="options",
                        serialize=False,
                        to="notifier.notificationtype",
                    ),
                ),
                (
                    "limits",
                    models.JSONField(
                        blank=True,
                        db_default=[],
                        default=list,
                        help_text="Each is {per, count, perSeconds}.",
                    ),
                ),
                (
                    "labels",
                    models.JSONField(
                        blank=True,
                        db_default={},
                        default=dict,
                        help_text="Its name for people, by locale.",
                    ),
                ),
                (
                    "hidden",
                    models.BooleanField(
                        db_default=False, default=False, help_text="Left off the preference page."
                    ),
                ),
                (
                    "quiet_hours",
                    models.BooleanField(
                        db_default=True,
                        default=True,
                        help_text="Whether it waits for them, if it is bulk.",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "type options",
            },
        ),
        migrations.AlterField(
            model_name="event",
            name="reason",
            field=models.SmallIntegerField(
                choices=[
                    (0, "None"),
                    (1, "Opted Out"),
                    (2, "Suppressed"),
                    (3, "No Address"),
                    (4, "Unverified"),
                    (5, "Frequency Cap"),
                    (6, "Address Removed"),
                    (7, "Left Audience"),
                    (8, "Not Allowed"),
                    (10, "Expired"),
                    (11, "Cancelled"),
                    (12, "Superseded"),
                    (20, "Template Error"),
                    (21, "No Provider"),
                    (22, "Dead Address"),
                    (23, "Rejected"),
                    (24, "Retries Exhausted"),
                    (25, "Undelivered"),
                    (26, "Bounced"),
                    (27, "Internal Error"),
                    (30, "Provider Error"),
                    (31, "Throttled"),
                    (32, "Misconfigured"),
                    (33, "No Answer"),
                    (34, "Worker Lost"),
                    (35, "Replayed"),
                    (36, "Declined"),
                ],
                default=0,
            ),
        ),
        migrations.CreateModel(
            name="ConsentChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "position",
                    models.BigIntegerField(
                        help_text="Given once its writer has committed.", null=True
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("preference", "Preference"),
                            ("suppression", "Suppression"),
                            ("dead_token", "Dead Token"),
                        ],
                        max_length=20,
                    ),
                ),
                ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("recipient_id", models.BigIntegerField(null=True)),
                ("address_id", models.BigIntegerField(null=True)),
                (
                    "channel",
                    models.SmallIntegerField(choices=[(1, "Push"), (2, "Email"), (3, "SMS")]),
                ),
                (
                    "enabled",
                    models.BooleanField(help_text="Whether messages may go after the change."),
                ),
                ("type_key", models.CharField(max_length=100, null=True)),
                ("source", models.CharField(max_length=200, null=True)),
                ("cause", models.CharField(max_length=20, null=True)),
                ("digest", models.CharField(max_length=64, null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("position", None)),
                        fields=["id"],
                        name="change_unplaced",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("position__isnull", False)),
                        fields=("position",),
                        name="change_position",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Unsubscribe",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("type_key", models.CharField(max_length=100)),
                (
                    "holds",
                    models.BooleanField(
                        help_text="False for a type that is exempt from the row for `*`."
                    ),
                ),
                (
                    "changed_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("digest", "type_key"), name="unsubscribe_key")
                ],
            },
        ),
    ]
