import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("matches", "0003_player_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="matchjob",
            name="edits_only",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Its next run looks only at edited entries.",
            ),
        ),
        migrations.AddField(
            model_name="matchjob",
            name="notifications",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(),
                blank=True,
                db_default=[],
                default=list,
                help_text="Each reminder that it has sent, or the first, second and third alert.",
                size=None,
            ),
        ),
        migrations.AlterField(
            model_name="matchjob",
            name="earlier_notification",
            field=models.ForeignKey(
                blank=True,
                help_text="Only version 1.0 sets it: the one sent before the match was put off for a day.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="notifier.notification",
            ),
        ),
        migrations.AlterField(
            model_name="matchjob",
            name="fanout",
            field=models.ForeignKey(
                blank=True,
                help_text="Its latest run over everyone, which takes the place of those before.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="notifier.fanout",
            ),
        ),
    ]
