"""Mailboxes' unsubscribes, and the feed of changes to consent."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from notifier.codes import Channel


class Unsubscribe(models.Model):
    """A type that a mailbox has unsubscribed from, whoever has the mailbox.

    It is kept as a hash.
    """

    digest = models.CharField(max_length=64)
    type_key = models.CharField(max_length=100)
    holds = models.BooleanField(help_text="False for a type that is exempt from the row for `*`.")
    changed_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["digest", "type_key"], name="unsubscribe_key")
        ]

    def __str__(self) -> str:
        return f"{self.type_key} ({self.digest[:8]})"


class ConsentChange(models.Model):
    """One line of the feed. It holds ids and hashes only, so an erasure leaves it anonymous."""

    class Kind(models.TextChoices):
        PREFERENCE = "preference"
        SUPPRESSION = "suppression"
        DEAD_TOKEN = "dead_token"

    position = models.BigIntegerField(null=True, help_text="Given once its writer has committed.")
    kind = models.CharField(max_length=20, choices=Kind)
    at = models.DateTimeField(db_default=Now())
    recipient_id = models.BigIntegerField(null=True)
    address_id = models.BigIntegerField(null=True)
    channel = models.SmallIntegerField(choices=Channel)
    enabled = models.BooleanField(help_text="Whether messages may go after the change.")
    type_key = models.CharField(max_length=100, null=True)
    source = models.CharField(max_length=200, null=True)
    cause = models.CharField(max_length=20, null=True)
    digest = models.CharField(max_length=64, null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["position"], condition=Q(position__isnull=False), name="change_position"
            )
        ]
        indexes = [models.Index(fields=["id"], condition=Q(position=None), name="change_unplaced")]

    def __str__(self) -> str:
        return f"Change {self.pk}"
