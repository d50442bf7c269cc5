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
            name="RecipientList",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                (
                    "key",
                    models.CharField(
                        help_text="The caller's id for it.", max_length=200, unique=True
                    ),
                ),
                ("size", models.IntegerField(default=0, editable=False)),
                ("updated_at", models.DateTimeField(auto_now=True)),
            ],
            options={
                "verbose_name": "list",
            },
        ),
        migrations.CreateModel(
            name="BulkType",
            fields=[],
            options={
                "permissions": [("pause_bulktype", "Can pause and resume bulk types")],
                "proxy": True,
                "default_permissions": ["view"],
                "indexes": [],
                "constraints": [],
            },
            bases=("notifier.notificationtype",),
        ),
        migrations.CreateModel(
            name="Campaign",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=200)),
                (
                    "channel",
                    models.SmallIntegerField(choices=[(1, "Push"), (2, "Email"), (3, "SMS")]),
                ),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("all", "Everyone"),
                            ("filter", "People who match conditions"),
                            ("list", "A list"),
                            ("user_ids", "These user ids"),
                        ],
                        max_length=10,
                    ),
                ),
                ("conditions", models.JSONField(blank=True, default=list)),
                (
                    "member_count",
                    models.IntegerField(default=0, help_text="How many user ids it names."),
                ),
                ("expected_size", models.IntegerField(default=0, help_text="As last estimated.")),
                ("send_at", models.DateTimeField(blank=True, null=True)),
                (
                    "local_time",
                    models.CharField(
                        blank=True,
                        help_text="A date and time with no zone.",
                        max_length=19,
                        null=True,
                    ),
                ),
                ("window_seconds", models.PositiveIntegerField(blank=True, null=True)),
                ("rate", models.FloatField(blank=True, null=True)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                ("first_wave", models.PositiveIntegerField(blank=True, null=True)),
                ("max_failure_percent", models.PositiveSmallIntegerField(default=25)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("draft", "Draft"),
                            ("scheduled", "Scheduled"),
                            ("running", "Running"),
                            ("paused", "Paused"),
                            ("finished", "Finished"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="draft",
                        max_length=10,
                    ),
                ),
                (
                    "pause_reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("manual", "Manual"),
                            ("first_wave", "First Wave"),
                            ("failures", "Failures"),
                        ],
                        max_length=20,
                    ),
                ),
                ("pause_detail", models.TextField(blank=True)),
                ("paused_at", models.DateTimeField(blank=True, null=True)),
                (
                    "approved",
                    models.BooleanField(
                        default=False, help_text="It may go on past its first wave."
                    ),
                ),
                (
                    "judged_sent",
                    models.IntegerField(default=0, help_text="What the failure guard has passed."),
                ),
                ("judged_failed", models.IntegerField(default=0)),
                (
                    "retry_after_chunk",
                    models.IntegerField(
                        blank=True, help_text="How far a retry of the failed has got.", null=True
                    ),
                ),
                ("retry_paced_until", models.DateTimeField(blank=True, null=True)),
                ("totals", models.JSONField(blank=True, null=True)),
                ("created_by", models.CharField(max_length=200)),
                ("idempotency_key", models.CharField(blank=True, max_length=200, null=True)),
                ("fingerprint", models.CharField(blank=True, max_length=64)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("launched_at", models.DateTimeField(blank=True, null=True)),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                (
                    "notification",
                    models.OneToOneField(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="notifier.notification",
                    ),
                ),
                (
                    "type",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="notifier.notificationtype",
                    ),
                ),
                (
                    "wording",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="notifier.wording",
                    ),
                ),
                (
                    "recipient_list",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="campaigns",
                        to="campaigns.recipientlist",
                    ),
                ),
            ],
            options={
                "permissions": [("run_campaign", "Can start, pause, resume and cancel campaigns")],
            },
        ),
        migrations.CreateModel(
            name="Action",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("created", "Created"),
                            ("edited", "Edited"),
                            ("tested", "Tested"),
                            ("started", "Started"),
                            ("paused", "Paused"),
                            ("resumed", "Resumed"),
                            ("approved", "Approved"),
                            ("cancelled", "Cancelled"),
                            ("retried", "Retried"),
                            ("finished", "Finished"),
                        ],
                        max_length=20,
                    ),
                ),
                ("author", models.CharField(max_length=200)),
                ("detail", models.TextField(blank=True)),
                ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="actions",
                        to="campaigns.campaign",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Member",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "campaign",
                        "recipient",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "campaign",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="members",
                        to="campaigns.campaign",
                    ),
                ),
                (
                    "recipient",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="notifier.recipient",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Reading",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("sent", models.IntegerField()),
                ("pending", models.IntegerField()),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="readings",
                        to="campaigns.campaign",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="ListMember",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "list",
                        "recipient",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "recipient",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="notifier.recipient",
                    ),
                ),
                (
                    "list",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="members",
                        to="campaigns.recipientlist",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Exclusion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="exclusions",
                        to="campaigns.campaign",
                    ),
                ),
                (
                    "recipient_list",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="exclusions",
                        to="campaigns.recipientlist",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Wave",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("starts_at", models.DateTimeField()),
                (
                    "zones",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=64),
                        help_text="Empty for people in any zone.",
                        null=True,
                        size=None,
                    ),
                ),
                (
                    "peopled_zones",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=64),
                        default=list,
                        help_text="Those in use, largest first.",
                        size=None,
                    ),
                ),
                (
                    "last_pass",
                    models.BooleanField(
                        default=False, help_text="For whoever changed zone meanwhile."
                    ),
                ),
                ("expected_size", models.IntegerField()),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="waves",
                        to="campaigns.campaign",
                    ),
                ),
                (
                    "fanout",
                    models.OneToOneField(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="notifier.fanout",
                    ),
                ),
            ],
            options={
                "ordering": ["last_pass", "starts_at"],
            },
        ),
        migrations.AddIndex(
            model_name="campaign",
            index=models.Index(
                condition=models.Q(("state__in", ["scheduled", "running", "paused"])),
                fields=["id"],
                name="campaign_under_way",
            ),
        ),
        migrations.AddConstraint(
            model_name="campaign",
            constraint=models.UniqueConstraint(
                fields=("idempotency_key", "created_by"), name="campaign_idempotency"
            ),
        ),
    ]
