from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("notifier", "0009_earlier_unsubscribes")]

    operations = [
        migrations.AddField(
            model_name="upload",
            name="id_column",
            field=models.CharField(blank=True, db_default="", max_length=200),
        ),
        migrations.AddField(
            model_name="upload",
            name="warnings",
            field=models.JSONField(db_default=[], default=list),
        ),
    ]
