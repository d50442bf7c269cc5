from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("campaigns", "0008_foreign_keys"), ("notifier", "0025_plain_names")]

    operations = [
        migrations.RenameModel("PastWording", "PastTemplateVersion"),
        *(
            migrations.RenameField(model, "wording", "template_version")
            for model in ("campaign", "variant", "pasttemplateversion")
        ),
        migrations.RenameField("campaign", "rest_wording", "rest_template_version"),
        migrations.AlterModelOptions("variant", {"ordering": ["template_version__group"]}),
        migrations.AlterField(
            "pasttemplateversion",
            "campaign",
            models.ForeignKey(
                "campaigns.campaign", models.CASCADE, related_name="past_template_versions"
            ),
        ),
    ]
