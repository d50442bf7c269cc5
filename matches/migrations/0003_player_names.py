import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("matches", "0002_follow_changes"),
    ]

    operations = [
        migrations.AddField(
            model_name="lineup",
            name="names",
            field=models.JSONField(blank=True, db_default={}, default=dict),
        ),
        migrations.AlterField(
            model_name="lineup",
            name="playing",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.IntegerField(),
                help_text="The numbers of those who play or are substitutes.",
                size=None,
            ),
        ),
    ]
