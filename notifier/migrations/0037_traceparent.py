from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0036_address_keys"),
    ]

    operations = [
        migrations.AddField(
            model_name="notification",
            name="traceparent",
            field=models.CharField(
                blank=True,
                help_text="The W3C trace context of its request.",
                max_length=55,
                null=True,
            ),
        ),
    ]
