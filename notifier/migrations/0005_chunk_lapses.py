import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0004_pending_streams"),
    ]

    operations = [
        migrations.AddField(
            model_name="chunk",
            name="crashed_on",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(),
                db_default=[],
                default=list,
                help_text="The member whom a worker was preparing, for each time that one stopped there.",
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="chunk",
            name="lapses",
            field=models.IntegerField(
                db_default=0, help_text="Leases lost since it was last closed."
            ),
        ),
    ]
