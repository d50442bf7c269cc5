from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0035_withdrawals"),
    ]

    operations = [
        migrations.AddField(
            model_name="address",
            name="keys",
            field=models.BinaryField(null=True),
        ),
    ]
