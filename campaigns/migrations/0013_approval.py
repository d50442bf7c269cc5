from django.db import migrations, models

NAME_REQUESTERS = """
UPDATE campaigns_campaign c SET requested_by = a.author
FROM (
    SELECT DISTINCT ON (campaign_id) campaign_id, author FROM campaigns_action
    WHERE kind IN ('started', 'edited') ORDER BY campaign_id, id DESC
) AS a
WHERE a.campaign_id = c.id
"""


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0012_broadcasts"),
    ]

    operations = [
        migrations.RenameField(
            model_name="campaign", old_name="approved", new_name="rest_approved"
        ),
        migrations.AddField(
            model_name="campaign",
            name="approved_size",
            field=models.IntegerField(
                blank=True,
                help_text="The most people that a second person's approval covers.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="campaign",
            name="requested_by",
            field=models.CharField(
                blank=True,
                help_text="Who last started or changed it, and cannot approve.",
                max_length=200,
            ),
        ),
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
                    ("approval", "Approval"),
                ],
                max_length=20,
            ),
        ),
        migrations.RunSQL(NAME_REQUESTERS, migrations.RunSQL.noop),
    ]
