from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0005_tracking"),
    ]

    operations = [
        migrations.AlterField(
            model_name="campaign",
            name="channel",
            field=models.SmallIntegerField(
                choices=[(1, "Push"), (2, "Email"), (3, "SMS"), (4, "Inbox")]
            ),
        ),
    ]
