from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0029_whatsapp_and_limits"),
    ]

    operations = [
        migrations.AddField(
            model_name="fanout",
            name="urgent",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Its chunks go ahead of others on its queue.",
            ),
        ),
    ]
