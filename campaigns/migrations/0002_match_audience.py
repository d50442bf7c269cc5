from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="campaign",
            name="match_key",
            field=models.CharField(blank=True, max_length=200, null=True),
        ),
        migrations.AlterField(
            model_name="campaign",
            name="source",
            field=models.CharField(
                choices=[
                    ("all", "Everyone"),
                    ("filter", "People who match conditions"),
                    ("list", "A list"),
                    ("user_ids", "These user ids"),
                    ("match", "A match's entrants"),
                ],
                max_length=10,
            ),
        ),
    ]
