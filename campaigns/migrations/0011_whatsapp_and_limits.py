from django.db import migrations, models

import notifier.codes


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0010_restored_pause"),
    ]

    operations = [
        migrations.AlterField(
            model_name="campaign",
            name="channel",
            field=models.SmallIntegerField(choices=notifier.codes.channel_choices),
        ),
    ]
