from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0009_plain_names"),
    ]

    operations = [
        migrations.AlterField(
            model_name="campaign",
            name="pause_reason",
            field=models.CharField(
                blank=True,
                choices=[
                    ("manual", "Manual"),
                    ("first_wave", "First Wave"),
                    ("failures", "Failures"),
                    ("restored", "Restored"),
                ],
                max_length=20,
            ),
        ),
    ]
