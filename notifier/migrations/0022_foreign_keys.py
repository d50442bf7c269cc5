import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0021_version_1_data"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="refusedrows",
            name="refusedrows_unmarked",
        ),
        migrations.AlterField(
            model_name="attachment",
            name="notification",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="attachments",
                to="notifier.notification",
            ),
        ),
        migrations.AlterField(
            model_name="digest",
            name="notification",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="+",
                serialize=False,
                to="notifier.notification",
            ),
        ),
        migrations.AlterField(
            model_name="digestevent",
            name="digest",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="notifier.notification",
            ),
        ),
        migrations.AlterField(
            model_name="digestevent",
            name="notification",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="notifier.notification",
            ),
        ),
        migrations.AlterField(
            model_name="refusedrows",
            name="marks",
            field=models.JSONField(
                help_text="The rows under the hash of each user id or address that they concern."
            ),
        ),
        migrations.AlterField(
            model_name="standbybucket",
            name="account",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="standby",
                serialize=False,
                to="notifier.account",
            ),
        ),
        migrations.AlterField(
            model_name="upload",
            name="follows",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="notifier.upload",
            ),
        ),
    ]
