"""The table of callbacks that callers are owed."""

from uuid import uuid4

from django.contrib.postgres.functions import RandomUUID
from django.db import models
from django.db.models.functions import Now

from notifier.models.callers import Caller


class Callback(models.Model):
    """A call that a caller is owed. It holds no content: the document is read when it is sent."""

    class Kind(models.TextChoices):
        FINAL = "notification.final", "Nothing more will be sent"
        UPDATED = "notification.updated", "A delivery changed after that"

    id = models.UUIDField(primary_key=True, default=uuid4, db_default=RandomUUID())
    # Without a constraint, so that recording an outcome takes no lock on its caller.
    caller = models.ForeignKey(
        Caller, models.CASCADE, related_name="callbacks", db_index=False, db_constraint=False
    )
    notification_id = models.BigIntegerField()
    recipient_id = models.BigIntegerField()
    kind = models.CharField(max_length=30, choices=Kind)
    attempts = models.SmallIntegerField(db_default=0)
    created_at = models.DateTimeField(db_default=Now())
    due_at = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = [models.Index(fields=["caller", "due_at"], name="callback_due")]

    def __str__(self) -> str:
        return f"{self.kind} for notification {self.notification_id}"
