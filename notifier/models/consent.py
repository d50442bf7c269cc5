"""People's choices and blocks, their replies, and the feed of changes to consent."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from notifier.codes import channel_choices
from notifier.models.recipients import Recipient

EVERY_TYPE = "*"
EVERY_CHANNEL = 0


def any_channel_choices() -> list[tuple[int, str]]:
    return [(EVERY_CHANNEL, "Every channel"), *channel_choices()]


class Choice(models.Model):
    type_key = models.CharField(max_length=100, help_text="A type, a category or `*`.")
    channel = models.SmallIntegerField(choices=any_channel_choices)
    enabled = models.BooleanField()
    changed_at = models.DateTimeField(db_default=Now())

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.type_key} by {self.get_channel_display()}: {'on' if self.enabled else 'off'}"


class Preference(Choice):
    recipient = models.ForeignKey(
        Recipient, models.CASCADE, related_name="preferences", db_index=False
    )
    evidence = models.JSONField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["recipient", "channel", "type_key"], name="preference_key"
            )
        ]


class PreferenceChange(Choice):
    recipient = models.ForeignKey(Recipient, models.CASCADE, related_name="preference_changes")
    source = models.CharField(max_length=200, help_text="Who or what made the change.")
    evidence = models.JSONField(null=True, blank=True)

    @property
    def evidence_items(self) -> list[tuple[str, object]]:
        # A page that read `evidence.items` would find a key of that name first.
        return list((self.evidence or {}).items())


class HashedPreference(Choice):
    """A choice that holds for a mailbox, a number or an erased user id, whoever has it."""

    digest = models.CharField(max_length=64)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["digest", "channel", "type_key"], name="hashedpreference_key"
            )
        ]


class Block(models.Model):
    """A category that must not reach a person, whatever they choose.

    A block has one row for the hash of their user id, and one for each of their mailbox and
    number. An erasure leaves the rows without a recipient.
    """

    recipient = models.ForeignKey(Recipient, models.SET_NULL, null=True, related_name="blocks")
    digest = models.CharField(max_length=64)
    category = models.CharField(max_length=100)
    reason = models.TextField()
    until = models.DateTimeField(null=True, blank=True)
    source = models.CharField(max_length=200, help_text="Who made it.")
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = [
            models.Index(fields=["digest"], name="block_digest"),
            models.Index(fields=["category"], name="block_category"),
        ]

    def __str__(self) -> str:
        return f"Block of {self.category} ({self.digest[:8]})"


class Reply(models.Model):
    """A text that somebody sent to one of our numbers."""

    class Effect(models.TextChoices):
        NONE = "", "None"
        STOP = "stop", "Opted out"
        START = "start", "Opted in again"

    number = models.CharField(max_length=32)
    text = models.TextField()
    effect = models.CharField(max_length=10, choices=Effect, blank=True)
    channel = models.SmallIntegerField(choices=channel_choices)
    account = models.CharField(max_length=100)
    message_id = models.CharField(max_length=255, blank=True, help_text="The provider's own.")
    created_at = models.DateTimeField("received", db_default=Now())

    class Meta:
        verbose_name_plural = "replies"
        indexes = [models.Index(fields=["number"], name="reply_number")]
        constraints = [
            models.UniqueConstraint(
                fields=["account", "message_id"], condition=~Q(message_id=""), name="reply_key"
            )
        ]

    def __str__(self) -> str:
        return f"Reply {self.pk}"


class ConsentChange(models.Model):
    """One line of the feed. It holds ids and hashes only, so an erasure leaves it anonymous."""

    class Kind(models.TextChoices):
        PREFERENCE = "preference"
        SUPPRESSION = "suppression"
        DEAD_TOKEN = "dead_token"
        BLOCK = "block"

    position = models.BigIntegerField(null=True, help_text="Given once its writer has committed.")
    kind = models.CharField(max_length=20, choices=Kind)
    at = models.DateTimeField(db_default=Now())
    recipient_id = models.BigIntegerField(null=True)
    address_id = models.BigIntegerField(null=True)
    channel = models.SmallIntegerField(choices=any_channel_choices)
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
