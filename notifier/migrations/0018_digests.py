import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0017_staff_identity"),
    ]

    operations = [
        migrations.AddField(
            model_name="notification",
            name="digest_role",
            field=models.SmallIntegerField(
                choices=[(0, "None"), (1, "Event"), (2, "An open digest"), (3, "A closed digest")],
                db_default=0,
                default=0,
            ),
        ),
        migrations.AddField(
            model_name="typeoptions",
            name="digest",
            field=models.JSONField(
                blank=True, help_text="How it gathers events, as the API gives it.", null=True
            ),
        ),
        migrations.CreateModel(
            name="Digest",
            fields=[
                (
                    "notification",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="notifier.notification",
                    ),
                ),
                (
                    "group",
                    models.UUIDField(
                        help_text="A hash of all that its events must have in common."
                    ),
                ),
                ("closes_at", models.DateTimeField()),
                ("max_items", models.SmallIntegerField()),
            ],
            options={
                "indexes": [models.Index(fields=["group", "closes_at"], name="digest_group")],
            },
        ),
        migrations.CreateModel(
            name="DigestEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "left_out",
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
                            (8, "Not Allowed"),
                            (9, "Holdout"),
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
                        db_default=0,
                        help_text="Why the digest goes without it.",
                    ),
                ),
                (
                    "digest",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="notifier.notification",
                    ),
                ),
                (
                    "notification",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="notifier.notification",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["digest", "id"], name="digest_event_order")],
            },
        ),
    ]
