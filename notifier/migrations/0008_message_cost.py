from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0007_notification_options"),
    ]

    operations = [
        migrations.AddField(
            model_name="providermessage",
            name="segments",
            field=models.SmallIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="providermessage",
            name="sender",
            field=models.CharField(blank=True, db_default="", max_length=400),
        ),
    ]
