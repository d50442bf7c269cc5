from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0015_inbox"),
    ]

    operations = [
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
                default=0,
            ),
        ),
    ]
