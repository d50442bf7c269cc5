from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0014_segments"),
    ]

    operations = [
        migrations.AlterField(
            model_name="action",
            name="kind",
            field=models.CharField(
                choices=[
                    ("created", "Created"),
                    ("edited", "Edited"),
                    ("tested", "Tested"),
                    ("started", "Started"),
                    ("paused", "Paused"),
                    ("resumed", "Resumed"),
                    ("approved", "Approved"),
                    ("cancelled", "Cancelled"),
                    ("withdrawn", "Withdrawn"),
                    ("retried", "Retried"),
                    ("finished", "Finished"),
                    ("skipped", "Skipped"),
                ],
                max_length=20,
            ),
        ),
    ]
