from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("matches", "0004_job_notifications"),
    ]

    operations = [
        migrations.AddField(
            model_name="entry",
            name="alert_version",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="The version of the alert that is to look at this edit.",
                null=True,
            ),
        ),
    ]
