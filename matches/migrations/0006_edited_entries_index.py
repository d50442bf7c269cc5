from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import migrations, models


class Migration(migrations.Migration):
    # The table is large, and entries go on arriving while this runs.
    atomic = False

    dependencies = [("matches", "0005_entry_edits")]

    operations = [
        AddIndexConcurrently(
            model_name="entry",
            index=models.Index(
                condition=models.Q(("alert_version__isnull", False)),
                fields=["match", "recipient", "alert_version"],
                name="entry_edited",
            ),
        ),
    ]
