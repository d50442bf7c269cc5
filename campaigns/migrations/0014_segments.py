import re
from typing import Any

import django.db.models.deletion
from django.db import migrations, models

_COMPARISONS = ("eq", "ne", "gt", "gte", "lt", "lte")


def _as_text(condition: dict[str, Any]) -> dict[str, Any]:
    if "any" in condition:
        return {"any": [_as_text(each) for each in condition["any"]]}
    compares = condition["field"].startswith("attributes.") and condition["op"] in _COMPARISONS
    is_date = re.match(r"\d{4}-\d\d-\d\d", str(condition["value"]))
    return condition | {"asText": True} if compares and is_date else condition


def keep_comparing_text(apps: Any, schema_editor: Any) -> None:
    """Dates in attributes were compared as text, and stored campaigns keep that meaning."""
    for campaign in apps.get_model("campaigns", "Campaign").objects.exclude(conditions=[]):
        marked = [_as_text(condition) for condition in campaign.conditions]
        if marked == campaign.conditions:
            continue
        campaign.conditions = marked
        campaign.save(update_fields=["conditions"])
        fanouts = apps.get_model("notifier", "Fanout").objects
        for fanout in fanouts.filter(pk__in=campaign.waves.values("fanout_id")):
            fanout.parameters["selection"]["filter"] = marked
            fanout.save(update_fields=["parameters"])


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0013_approval"),
        ("notifier", "0034_last_clicks"),
    ]

    operations = [
        migrations.CreateModel(
            name="Segment",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("key", models.CharField(max_length=200, unique=True, verbose_name="name")),
                ("conditions", models.JSONField()),
                ("updated_at", models.DateTimeField(auto_now=True)),
            ],
        ),
        migrations.AddField(
            model_name="campaign",
            name="next_run_day",
            field=models.DateField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="campaign",
            name="repeat",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="campaign",
            name="run_day",
            field=models.DateField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="campaign",
            name="segments",
            field=models.JSONField(
                blank=True, db_default=[], default=list, help_text="Copies of those that it uses."
            ),
        ),
        migrations.AddField(
            model_name="campaign",
            name="series",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="runs",
                to="campaigns.campaign",
            ),
        ),
        migrations.AddField(
            model_name="campaign",
            name="skips_before",
            field=models.DateTimeField(
                blank=True,
                help_text="A series or a run leaves out what was due earlier.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="action",
            name="kind",
            field=models.CharField(
                choices=[
                    ("created", "Created"),
                    ("edited", "Edited"),
                    ("tested", "Tested"),
                    ("started", "Started"),
                    ("paused", "Paused"),
                    ("resumed", "Resumed"),
                    ("approved", "Approved"),
                    ("cancelled", "Cancelled"),
                    ("retried", "Retried"),
                    ("finished", "Finished"),
                    ("skipped", "Skipped"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="campaign",
            name="source",
            field=models.CharField(
                choices=[
                    ("all", "Everyone"),
                    ("filter", "People who match conditions"),
                    ("segment", "A segment"),
                    ("list", "A list"),
                    ("user_ids", "These user ids"),
                    ("match", "A match's entrants"),
                ],
                max_length=10,
            ),
        ),
        migrations.AddConstraint(
            model_name="campaign",
            constraint=models.UniqueConstraint(
                fields=("series", "run_day"), name="campaign_one_run_a_day"
            ),
        ),
        migrations.RunPython(keep_comparing_text, migrations.RunPython.noop),
    ]
