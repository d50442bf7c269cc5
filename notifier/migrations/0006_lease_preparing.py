from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0005_chunk_lapses"),
    ]

    operations = [
        migrations.AddField(
            model_name="lease",
            name="preparing",
            field=models.BigIntegerField(
                blank=True,
                help_text="The pending row or the chunk's member in hand, if the work has lapsed before.",
                null=True,
            ),
        ),
    ]
