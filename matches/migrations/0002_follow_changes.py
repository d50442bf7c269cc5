from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("matches", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="match",
            name="data",
            field=models.JSONField(
                blank=True,
                db_default={},
                default=dict,
                help_text="More variables for its templates.",
            ),
        ),
        migrations.AddField(
            model_name="match",
            name="follow_changes",
            field=models.BooleanField(
                db_default=False, default=False, help_text="Tell people of late changes too."
            ),
        ),
    ]
