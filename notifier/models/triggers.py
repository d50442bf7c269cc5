"""The tables behind the types that users' events start and stop."""

from django.db import models
from django.db.models import Q

from notifier.codes import TriggerState
from notifier.models.notifications import Notification
from notifier.models.types import NotificationType


class TriggeredMessage(models.Model):
    """Ties a notification to the event that scheduled it. It changes under that one's lock."""

    notification = models.OneToOneField(
        Notification, models.CASCADE, primary_key=True, related_name="+"
    )
    recipient_id = models.BigIntegerField()
    # No constraint, since every batch of events would lock the same rows.
    type = models.ForeignKey(
        NotificationType, models.PROTECT, related_name="+", db_index=False, db_constraint=False
    )
    revision = models.IntegerField(help_text="Its type's `trigger_revision` when it was scheduled.")
    state = models.SmallIntegerField(choices=TriggerState, db_default=TriggerState.WAITING)
    event_at = models.DateTimeField()
    due_at = models.DateTimeField(help_text="For a late report, this is before it was scheduled.")

    class Meta:
        indexes = [
            models.Index(
                fields=["recipient_id", "type"],
                condition=Q(state=TriggerState.WAITING),
                name="triggeredmessage_waiting",
            ),
            models.Index(fields=["type", "state", "revision"], name="triggeredmessage_counts"),
        ]

    def __str__(self) -> str:
        return f"Triggered notification {self.pk}"


class FirstSend(models.Model):
    """When a trigger first sent its type to a person. It outlives the history, for `once`."""

    pk = models.CompositePrimaryKey("recipient_id", "type")
    # No constraints: a worker writes this under a notification's lock, after which it may lock no
    # recipient. `people/erasures.sql` clears it.
    recipient_id = models.BigIntegerField()
    type = models.ForeignKey(
        NotificationType, models.PROTECT, related_name="+", db_index=False, db_constraint=False
    )
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"First send of type {self.type_id}"


class Automation(NotificationType):
    """A proxy that gives marketing a page, and permissions, for triggered types alone."""

    class Meta:
        proxy = True
        default_permissions = ["view", "add", "change"]
