from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("notifier", "0023_kinds"), ("django_celery_beat", "0001_initial")]

    # Beat adds the entries of its settings by itself, but never removes one.
    operations = [
        migrations.RunSQL(
            "DELETE FROM django_celery_beat_periodictask WHERE name IN ('tick', 'tidy')"
        )
    ]
