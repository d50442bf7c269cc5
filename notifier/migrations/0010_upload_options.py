import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0009_earlier_unsubscribes"),
    ]

    operations = [
        migrations.AddField(
            model_name="upload",
            name="follows",
            field=models.ForeignKey(
                blank=True,
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="notifier.upload",
            ),
        ),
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
