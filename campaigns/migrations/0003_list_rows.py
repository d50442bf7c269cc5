import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("campaigns", "0002_match_audience")]

    operations = [
        migrations.AddField(
            model_name="listmember",
            name="cells",
            field=models.TextField(blank=True, help_text="Their row, as a JSON object.", null=True),
        ),
        migrations.AddField(
            model_name="recipientlist",
            name="columns",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(),
                blank=True,
                db_default=[],
                default=list,
                help_text="The names in its members' rows.",
                size=None,
            ),
        ),
    ]
