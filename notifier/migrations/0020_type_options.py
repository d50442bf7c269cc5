from django.db import migrations, models

COPY_OPTIONS = """
UPDATE notifier_notificationtype t
SET (limits, labels, quiet_hours, hidden, digest)
    = (o.limits, o.labels, o.quiet_hours, o.hidden, o.digest)
FROM notifier_typeoptions o WHERE o.type_id = t.id;
SET CONSTRAINTS ALL IMMEDIATE
"""
COLUMNS = {
    "limits": models.JSONField(
        blank=True, default=list, help_text="Each is {per, count, perSeconds}."
    ),
    "labels": models.JSONField(
        blank=True, default=dict, help_text="Its name for people, by locale."
    ),
    "quiet_hours": models.BooleanField(
        default=True, help_text="Whether it waits for them, if it is bulk."
    ),
    "hidden": models.BooleanField(default=False, help_text="Left off the preference page."),
    "digest": models.JSONField(
        blank=True, null=True, help_text="How it gathers digests, as the API gives it."
    ),
}


class Migration(migrations.Migration):
    dependencies = [("notifier", "0019_tracking")]

    operations = [
        *(migrations.AddField("notificationtype", name, field) for name, field in COLUMNS.items()),
        migrations.RunSQL(COPY_OPTIONS),
        migrations.DeleteModel("TypeOptions"),
    ]
