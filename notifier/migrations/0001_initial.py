import uuid

import django.contrib.postgres.fields
import django.contrib.postgres.functions
import django.db.models.deletion
import django.db.models.functions.datetime
import django.db.models.functions.text
from django.db import migrations, models

import notifier.models.callers


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Caller",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "callback_url",
                    models.CharField(
                        blank=True,
                        db_default="",
                        help_text="Gets the outcomes of this caller's notifications. Leave empty for none.",
                        max_length=1000,
                        validators=[notifier.models.callers.validate_callback_url],
                        verbose_name="callback URL",
                    ),
                ),
                (
                    "callback_secret",
                    models.CharField(
                        default=notifier.models.callers.new_callback_secret,
                        editable=False,
                        help_text="The receiver verifies callbacks with this, as Standard Webhooks.",
                        max_length=100,
                    ),
                ),
                (
                    "callback_fault",
                    models.TextField(
                        blank=True,
                        db_default="",
                        editable=False,
                        help_text="Why the latest callback failed.",
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Lease",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("expires_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="LoginAttempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("username", models.CharField(db_index=True, max_length=150)),
                ("address", models.CharField(db_index=True, max_length=64)),
                (
                    "made_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), db_index=True
                    ),
                ),
            ],
            options={
                "verbose_name": "failed login",
            },
        ),
        migrations.CreateModel(
            name="NotificationType",
            fields=[
                ("id", models.SmallAutoField(primary_key=True, serialize=False)),
                ("key", models.CharField(max_length=100, unique=True)),
                (
                    "priority",
                    models.SmallIntegerField(
                        choices=[(1, "Critical"), (2, "Transactional"), (3, "Bulk")]
                    ),
                ),
                (
                    "channels",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.SmallIntegerField(
                            choices=[(1, "Push"), (2, "Email"), (3, "SMS")]
                        ),
                        size=None,
                    ),
                ),
                (
                    "channel_mode",
                    models.CharField(
                        choices=[
                            ("all", "Every channel"),
                            ("first", "The first that the person has"),
                        ],
                        default="all",
                        max_length=10,
                    ),
                ),
                ("ttl_seconds", models.PositiveIntegerField()),
                ("max_attempts", models.PositiveSmallIntegerField()),
                (
                    "retry_seconds",
                    models.FloatField(
                        help_text="The wait before the first retry. It then doubles."
                    ),
                ),
                (
                    "fallback_channel",
                    models.SmallIntegerField(
                        blank=True, choices=[(1, "Push"), (2, "Email"), (3, "SMS")], null=True
                    ),
                ),
                ("fallback_after_seconds", models.PositiveIntegerField(blank=True, null=True)),
                (
                    "on_unknown",
                    models.CharField(
                        choices=[
                            ("resend", "Send a copy"),
                            ("hold", "Wait for a receipt or a person"),
                        ],
                        default="resend",
                        max_length=10,
                    ),
                ),
                ("mandatory", models.BooleanField(default=False)),
                ("default_enabled", models.BooleanField(default=True)),
                ("secret", models.BooleanField(default=False)),
                ("cap_count", models.PositiveIntegerField(blank=True, null=True)),
                ("cap_seconds", models.PositiveIntegerField(blank=True, null=True)),
                ("paused", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("kind", models.CharField(max_length=20)),
                (
                    "target",
                    models.CharField(
                        blank=True, help_text="Such as the list to replace.", max_length=200
                    ),
                ),
                ("name", models.CharField(max_length=255, verbose_name="file")),
                ("encoding", models.CharField(blank=True, max_length=40)),
                ("size", models.BigIntegerField()),
                ("author", models.CharField(max_length=200, verbose_name="uploaded by")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("running", "Running"),
                            ("finished", "Finished"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                        ],
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("starts", models.SmallIntegerField(default=0)),
                ("bytes_read", models.BigIntegerField(default=0)),
                ("counts", models.JSONField(default=dict)),
                ("refused", models.BigIntegerField(default=0)),
                ("notes", models.JSONField(default=list)),
                ("error", models.TextField(blank=True)),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(),
                        verbose_name="uploaded",
                    ),
                ),
                (
                    "woken_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Account",
            fields=[
                ("id", models.SmallAutoField(primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=100, unique=True)),
                ("disabled", models.BooleanField(default=False)),
                (
                    "rate",
                    models.FloatField(
                        blank=True,
                        help_text="Per second. Leave empty to use the providers file's.",
                        null=True,
                    ),
                ),
                (
                    "fault",
                    models.TextField(
                        blank=True, help_text="Why the provider refuses this account."
                    ),
                ),
                ("fault_since", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "verbose_name": "provider account",
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("rate__gt", 0)),
                        name="account_rate_is_positive",
                        violation_error_message="The rate must be above zero. To stop, disable it.",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("prefix", models.CharField(editable=False, max_length=16)),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                (
                    "scopes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(
                            choices=[
                                ("send", "Send"),
                                ("users", "Users"),
                                ("types", "Types"),
                                ("matches", "Matches"),
                                ("campaigns", "Campaigns"),
                            ],
                            max_length=20,
                        ),
                        size=None,
                    ),
                ),
                (
                    "requests_per_minute",
                    models.PositiveIntegerField(
                        blank=True, help_text="Leave empty for the site's default.", null=True
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("revoked_at", models.DateTimeField(blank=True, null=True)),
                (
                    "caller",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="keys",
                        to="notifier.caller",
                    ),
                ),
            ],
            options={
                "verbose_name": "API key",
            },
        ),
        migrations.CreateModel(
            name="DeadLetter",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("recipient_id", models.BigIntegerField()),
                ("notification_id", models.BigIntegerField()),
                (
                    "channel",
                    models.SmallIntegerField(choices=[(1, "Push"), (2, "Email"), (3, "SMS")]),
                ),
                ("address_id", models.BigIntegerField()),
                ("day", models.DateField()),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "status",
                    models.SmallIntegerField(
                        choices=[
                            (1, "Pending"),
                            (2, "Sending"),
                            (3, "Sent"),
                            (4, "Delivered"),
                            (5, "Unknown"),
                            (6, "Failed"),
                            (7, "Skipped"),
                            (8, "Expired"),
                            (9, "Cancelled"),
                        ]
                    ),
                ),
                ("detail", models.TextField(blank=True)),
            ],
            options={
                "indexes": [models.Index(fields=["status", "id"], name="deadletter_status")],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("recipient_id", "notification_id", "channel", "address_id"),
                        name="deadletter_delivery",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("recipient_id", models.BigIntegerField()),
                ("notification_id", models.BigIntegerField()),
                (
                    "channel",
                    models.SmallIntegerField(choices=[(1, "Push"), (2, "Email"), (3, "SMS")]),
                ),
                ("address_id", models.BigIntegerField()),
                ("day", models.DateField()),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("attempt", "Attempt"),
                            ("receipt", "Receipt"),
                            ("fallback", "Fallback"),
                            ("staff", "Staff"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "status",
                    models.SmallIntegerField(
                        choices=[
                            (1, "Pending"),
                            (2, "Sending"),
                            (3, "Sent"),
                            (4, "Delivered"),
                            (5, "Unknown"),
                            (6, "Failed"),
                            (7, "Skipped"),
                            (8, "Expired"),
                            (9, "Cancelled"),
                        ],
                        help_text="The delivery's, afterwards.",
                    ),
                ),
                (
                    "reason",
                    models.SmallIntegerField(
                        choices=[
                            (0, "None"),
                            (1, "Opted Out"),
                            (2, "Suppressed"),
                            (3, "No Address"),
                            (4, "Unverified"),
                            (5, "Frequency Cap"),
                            (6, "Address Removed"),
                            (7, "Left Audience"),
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
                            (30, "Provider Error"),
                            (31, "Throttled"),
                            (32, "Misconfigured"),
                            (33, "No Answer"),
                            (34, "Worker Lost"),
                            (35, "Replayed"),
                        ],
                        default=0,
                    ),
                ),
                ("account", models.CharField(blank=True, max_length=100)),
                ("detail", models.TextField(blank=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["recipient_id", "notification_id"], name="event_delivery")
                ],
            },
        ),
        migrations.CreateModel(
            name="Notification",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("idempotency_key", models.CharField(blank=True, max_length=200, null=True)),
                ("fingerprint", models.CharField(blank=True, db_default="", max_length=32)),
                (
                    "channels",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.SmallIntegerField(
                            choices=[(1, "Push"), (2, "Email"), (3, "SMS")]
                        ),
                        size=None,
                    ),
                ),
                (
                    "data",
                    models.JSONField(
                        blank=True, help_text="Empty once a secret is erased.", null=True
                    ),
                ),
                ("secret", models.BooleanField(db_default=False)),
                (
                    "is_test",
                    models.BooleanField(
                        db_default=False, help_text="Exempt from caps and quiet hours."
                    ),
                ),
                (
                    "fact_names",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=100),
                        blank=True,
                        db_default=[],
                        default=list,
                        help_text="The per-person variables that each delivery keeps, in their stored order.",
                        size=None,
                    ),
                ),
                (
                    "origin",
                    models.JSONField(
                        blank=True,
                        help_text="The ids that history shows, such as matchId.",
                        null=True,
                    ),
                ),
                (
                    "revision",
                    models.IntegerField(
                        db_default=0,
                        help_text="Raised to stop messages that were rendered before a change.",
                    ),
                ),
                ("paused", models.BooleanField(db_default=False)),
                ("day", models.DateField(help_text="The partition that holds its deliveries.")),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("send_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("cancelled_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                (
                    "caller",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="notifier.caller",
                    ),
                ),
                (
                    "type",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="notifier.notificationtype",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Fanout",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                (
                    "audience",
                    models.CharField(help_text="The name that an app registered.", max_length=50),
                ),
                ("parameters", models.JSONField(blank=True, default=dict)),
                (
                    "channel",
                    models.SmallIntegerField(choices=[(1, "Push"), (2, "Email"), (3, "SMS")]),
                ),
                ("queue", models.CharField(max_length=30)),
                (
                    "state",
                    models.SmallIntegerField(
                        choices=[(1, "Running"), (2, "Finished"), (3, "Expired"), (4, "Cancelled")],
                        default=1,
                    ),
                ),
                ("starts_at", models.DateTimeField()),
                (
                    "window_seconds",
                    models.FloatField(blank=True, help_text="Spread it over this time.", null=True),
                ),
                (
                    "rate",
                    models.FloatField(
                        blank=True, help_text="At most so many people a second.", null=True
                    ),
                ),
                (
                    "budget",
                    models.IntegerField(
                        blank=True,
                        help_text="How many more people it may send to before it waits.",
                        null=True,
                    ),
                ),
                (
                    "paced_until",
                    models.DateTimeField(
                        help_text="When its pace catches up with what it has sent."
                    ),
                ),
                (
                    "issued",
                    models.IntegerField(
                        default=0, help_text="How many people its pace has let through."
                    ),
                ),
                ("planned_through", models.BigIntegerField(default=0)),
                ("planned_size", models.IntegerField(default=0)),
                ("planned", models.BooleanField(default=False)),
                ("released_at", models.DateTimeField(blank=True, null=True)),
                (
                    "closed_at",
                    models.DateTimeField(
                        blank=True,
                        help_text="When its last call and its last retry had ended.",
                        null=True,
                    ),
                ),
                (
                    "notification",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="fanouts",
                        to="notifier.notification",
                    ),
                ),
            ],
            options={
                "verbose_name": "fan-out",
            },
        ),
        migrations.CreateModel(
            name="Pending",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("notification_id", models.BigIntegerField()),
                ("recipient_id", models.BigIntegerField()),
                (
                    "channel",
                    models.SmallIntegerField(choices=[(1, "Push"), (2, "Email"), (3, "SMS")]),
                ),
                (
                    "address_id",
                    models.BigIntegerField(db_default=0, help_text="0 means whichever they have."),
                ),
                ("fanout_id", models.IntegerField(db_default=0)),
                ("chunk_id", models.IntegerField(db_default=0)),
                ("queue", models.CharField(max_length=30)),
                ("due_at", models.DateTimeField()),
                ("fallback", models.BooleanField(db_default=False)),
                (
                    "parked",
                    models.BooleanField(db_default=False, help_text="Waiting for a pause to end."),
                ),
                ("lease_id", models.BigIntegerField(blank=True, null=True)),
            ],
            options={
                "verbose_name_plural": "pending",
                "indexes": [
                    models.Index(
                        condition=models.Q(("fanout_id", 0), ("lease_id", None)),
                        fields=["queue", "due_at"],
                        name="pending_due",
                    ),
                    models.Index(
                        condition=models.Q(("fanout_id__gt", 0), ("lease_id", None)),
                        fields=["queue", "due_at"],
                        name="pending_due_in_fanout",
                    ),
                    models.Index(
                        condition=models.Q(("lease_id__isnull", False)),
                        fields=["lease_id"],
                        name="pending_leased",
                    ),
                    models.Index(
                        fields=["notification_id", "recipient_id"], name="pending_notification"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="ProviderMessage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("recipient_id", models.BigIntegerField()),
                ("notification_id", models.BigIntegerField()),
                (
                    "channel",
                    models.SmallIntegerField(choices=[(1, "Push"), (2, "Email"), (3, "SMS")]),
                ),
                ("address_id", models.BigIntegerField()),
                ("day", models.DateField()),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("message_id", models.CharField(max_length=255)),
                ("attempt", models.SmallIntegerField()),
                (
                    "delivered",
                    models.BooleanField(
                        db_default=False,
                        help_text="Set for a part of a long SMS, where each has its own receipt.",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["message_id"], name="providermessage_id"),
                    models.Index(fields=["recipient_id"], name="providermessage_recipient"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Recipient",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("user_id", models.CharField(max_length=200)),
                ("locale", models.CharField(blank=True, db_default="", max_length=35)),
                ("timezone", models.CharField(blank=True, db_default="", max_length=64)),
                ("quiet_start", models.TimeField(blank=True, null=True)),
                ("quiet_end", models.TimeField(blank=True, null=True)),
                ("attributes", models.JSONField(blank=True, db_default={}, default=dict)),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), editable=False
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("user_id",), name="recipient_user_id")
                ],
            },
        ),
        migrations.CreateModel(
            name="PreferenceChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("type_key", models.CharField(max_length=100)),
                (
                    "channel",
                    models.SmallIntegerField(choices=[(1, "Push"), (2, "Email"), (3, "SMS")]),
                ),
                ("enabled", models.BooleanField()),
                (
                    "changed_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "source",
                    models.CharField(help_text="Who or what made the change.", max_length=200),
                ),
                (
                    "recipient",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="preference_changes",
                        to="notifier.recipient",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Preference",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("type_key", models.CharField(max_length=100)),
                (
                    "channel",
                    models.SmallIntegerField(choices=[(1, "Push"), (2, "Email"), (3, "SMS")]),
                ),
                ("enabled", models.BooleanField()),
                (
                    "changed_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "recipient",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="preferences",
                        to="notifier.recipient",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="notification",
            name="recipient",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="notifications",
                to="notifier.recipient",
            ),
        ),
        migrations.CreateModel(
            name="Address",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "channel",
                    models.SmallIntegerField(choices=[(1, "Push"), (2, "Email"), (3, "SMS")]),
                ),
                (
                    "state",
                    models.SmallIntegerField(
                        choices=[
                            (1, "Active"),
                            (2, "For one message"),
                            (3, "Removed"),
                            (4, "Dead"),
                        ],
                        db_default=1,
                    ),
                ),
                ("verified", models.BooleanField(db_default=False)),
                ("value", models.CharField(max_length=1024)),
                ("platform", models.CharField(blank=True, db_default="", max_length=10)),
                ("app", models.CharField(blank=True, db_default="", max_length=200)),
                (
                    "registered_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "recipient",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="addresses",
                        to="notifier.recipient",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "addresses",
            },
        ),
        migrations.CreateModel(
            name="Suppression",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                (
                    "channel",
                    models.SmallIntegerField(choices=[(1, "Push"), (2, "Email"), (3, "SMS")]),
                ),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("dead_address", "Dead Address"),
                            ("complaint", "Complaint"),
                            ("stop", "Replied STOP"),
                        ],
                        max_length=20,
                    ),
                ),
                ("sender", models.CharField(blank=True, max_length=200)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("digest", "cause", "sender"), name="suppression_key"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="RefusedRows",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("rows", models.JSONField(help_text="Each is [row, field, error, value].")),
                (
                    "upload",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="refused_rows",
                        to="notifier.upload",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "refused rows",
            },
        ),
        migrations.CreateModel(
            name="UploadPart",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("compressed", models.BinaryField()),
                (
                    "upload",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="parts",
                        to="notifier.upload",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Wording",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("version", models.PositiveIntegerField()),
                ("author", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "type",
                    models.ForeignKey(
                        blank=True,
                        help_text="Empty when the wording belongs to one send, such as a campaign.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="notifier.notificationtype",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Template",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                (
                    "channel",
                    models.SmallIntegerField(choices=[(1, "Push"), (2, "Email"), (3, "SMS")]),
                ),
                ("locale", models.CharField(max_length=35)),
                ("parts", models.JSONField()),
                (
                    "wording",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="templates",
                        to="notifier.wording",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="notificationtype",
            name="wording",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="notifier.wording",
            ),
        ),
        migrations.AddField(
            model_name="notification",
            name="wording",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                help_text="Its own wording, or its type's at the time it was accepted.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="notifier.wording",
            ),
        ),
        migrations.CreateModel(
            name="Callback",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("notification_id", models.BigIntegerField()),
                ("recipient_id", models.BigIntegerField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("notification.final", "Nothing more will be sent"),
                            ("notification.updated", "A delivery changed after that"),
                        ],
                        max_length=30,
                    ),
                ),
                ("attempts", models.SmallIntegerField(db_default=0)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "due_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "caller",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="callbacks",
                        to="notifier.caller",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["caller", "due_at"], name="callback_due")],
            },
        ),
        migrations.CreateModel(
            name="Chunk",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("after", models.BigIntegerField()),
                ("through", models.BigIntegerField()),
                (
                    "state",
                    models.SmallIntegerField(
                        choices=[
                            (1, "Waiting"),
                            (2, "Queued"),
                            (3, "Running"),
                            (4, "Closing"),
                            (5, "Done"),
                        ],
                        default=1,
                    ),
                ),
                (
                    "not_before",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("lease_id", models.BigIntegerField(blank=True, null=True)),
                ("queued_at", models.DateTimeField(blank=True, null=True)),
                ("worked_at", models.DateTimeField(blank=True, null=True)),
                (
                    "members",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(),
                        default=list,
                        help_text="Everyone loaded so far. Counting by these stays cheap in a sparse range.",
                        size=None,
                    ),
                ),
                (
                    "stale",
                    models.BooleanField(
                        default=False, help_text="A delivery changed since the count."
                    ),
                ),
                ("size", models.IntegerField()),
                ("sent", models.IntegerField(default=0)),
                ("failed", models.IntegerField(default=0)),
                ("unknown", models.IntegerField(default=0)),
                ("skipped", models.IntegerField(default=0)),
                ("not_reached", models.IntegerField(default=0)),
                (
                    "reasons",
                    models.JSONField(
                        default=dict, help_text="People skipped or failed, by reason."
                    ),
                ),
                (
                    "fanout",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="chunks",
                        to="notifier.fanout",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("state", 1)),
                        fields=["fanout", "not_before", "id"],
                        name="chunk_waiting",
                    ),
                    models.Index(
                        condition=models.Q(("state__in", [2, 3, 4])),
                        fields=["fanout"],
                        name="chunk_in_flight",
                    ),
                    models.Index(
                        condition=models.Q(("lease_id__isnull", False)),
                        fields=["lease_id"],
                        name="chunk_leased",
                    ),
                    models.Index(
                        condition=models.Q(("stale", True)), fields=["fanout"], name="chunk_stale"
                    ),
                ],
            },
        ),
        migrations.AddIndex(
            model_name="fanout",
            index=models.Index(
                condition=models.Q(("closed_at", None)), fields=["queue"], name="fanout_open"
            ),
        ),
        migrations.AddConstraint(
            model_name="preference",
            constraint=models.UniqueConstraint(
                fields=("recipient", "channel", "type_key"), name="preference_key"
            ),
        ),
        migrations.AddIndex(
            model_name="address",
            index=models.Index(
                django.db.models.functions.text.Lower("value"),
                condition=models.Q(("channel__in", [2, 3])),
                name="address_search",
            ),
        ),
        migrations.AddConstraint(
            model_name="address",
            constraint=models.UniqueConstraint(
                condition=models.Q(("channel__in", [2, 3]), ("state", 1)),
                fields=("recipient", "channel"),
                name="address_one_mailbox_and_number",
            ),
        ),
        migrations.AddConstraint(
            model_name="address",
            constraint=models.UniqueConstraint(
                condition=models.Q(("channel", 1), ("state__in", [1, 4])),
                fields=("value",),
                name="address_one_owner_per_token",
            ),
        ),
        migrations.AddConstraint(
            model_name="template",
            constraint=models.UniqueConstraint(
                fields=("wording", "channel", "locale"), name="template_key"
            ),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(fields=["day"], name="notification_day"),
        ),
        migrations.AddConstraint(
            model_name="notification",
            constraint=models.UniqueConstraint(
                fields=("idempotency_key", "recipient", "type", "caller"),
                name="notification_idempotency",
            ),
        ),
    ]
