from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0006_lease_preparing"),
    ]

    operations = [
        migrations.AddField(
            model_name="notification",
            name="attachment_bytes",
            field=models.IntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="notification",
            name="locale",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="Instead of the person's own.",
                max_length=35,
            ),
        ),
        migrations.AddField(
            model_name="notification",
            name="metadata",
            field=models.JSONField(
                blank=True, help_text="The caller's own, to echo back.", null=True
            ),
        ),
    ]
