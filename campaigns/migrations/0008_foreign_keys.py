import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0007_past_wordings"),
    ]

    operations = [
        migrations.RunSQL(
            "DELETE FROM campaigns_tally WHERE campaign_id NOT IN (SELECT id FROM campaigns_campaign)"
        ),
        migrations.AlterField(
            model_name="tally",
            name="campaign",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="tallies",
                to="campaigns.campaign",
            ),
        ),
    ]
