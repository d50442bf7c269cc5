"""The database's record of itself, and of the times that it was restored."""

from django.contrib.postgres.fields import ArrayField
from django.db import models


class DatabaseState(models.Model):
    """One row, which a backup takes with it. `restores/detection.py` explains how it is read."""

    identity = models.UUIDField(help_text="What the view notifier_identity should hold.")
    tick = models.BigIntegerField(help_text="A count, so that no step of the clock can move it.")
    ticked_at = models.DateTimeField()
    stopped_at = models.DateTimeField(help_text="The last tick before the server was started.")

    def __str__(self) -> str:
        return f"Tick {self.tick}"


class Restore(models.Model):
    """A restore that has been dealt with. What happened between its two times is lost."""

    backed_up_at = models.DateTimeField(help_text="The backup's last tick.")
    noticed_at = models.DateTimeField()
    server_started_at = models.DateTimeField()
    feed_ended_at = models.BigIntegerField(help_text="The feed's last position in the backup.")
    feed_resumed_at = models.BigIntegerField(help_text="The position that it went on from.")
    held = models.IntegerField(help_text="How many deliveries were held as unknown.")
    notes = ArrayField(models.TextField(), default=list, help_text="What the apps did.")
    paused_types = ArrayField(
        models.SmallIntegerField(), default=list, help_text="Those that its release resumes."
    )
    released = models.BooleanField(default=False, help_text="Until then, marketing is held.")

    def __str__(self) -> str:
        return f"Restore of {self.noticed_at:%Y-%m-%d %H:%M} UTC"
