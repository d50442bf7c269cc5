from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifier", "0003_new_tables"),
    ]

    operations = [
        migrations.AddField(
            model_name="pending",
            name="earlier_attempts",
            field=models.SmallIntegerField(
                blank=True,
                help_text="Those made before the last replay. They do not count against the type's limit.",
                null=True,
            ),
        ),
        migrations.RemoveIndex(
            model_name="pending",
            name="pending_due",
        ),
        migrations.RemoveIndex(
            model_name="pending",
            name="pending_due_in_fanout",
        ),
        migrations.AddField(
            model_name="pending",
            name="crashes",
            field=models.SmallIntegerField(
                db_default=0,
                help_text="How many workers have stopped while preparing this very row.",
            ),
        ),
        migrations.AddField(
            model_name="pending",
            name="lapsed",
            field=models.BooleanField(
                db_default=False, help_text="Its last worker never gave it back."
            ),
        ),
        migrations.AddField(
            model_name="pending",
            name="stream",
            field=models.BigIntegerField(
                db_default=0, help_text="Its caller and type. A queue's streams take turns."
            ),
        ),
        migrations.AddIndex(
            model_name="pending",
            index=models.Index(
                condition=models.Q(("lease_id", None)),
                fields=["queue", "stream", "due_at"],
                name="pending_waiting",
            ),
        ),
    ]
