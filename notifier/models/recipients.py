"""People, with their addresses and suppressions."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower, Now

from notifier import channels
from notifier.channels import ONE_PER_PERSON
from notifier.codes import AddressKind, AddressState, Channel, channel_choices


class Recipient(models.Model):
    user_id = models.CharField(max_length=200)
    locale = models.CharField(max_length=35, blank=True, db_default="")
    timezone = models.CharField(max_length=64, blank=True, db_default="")
    quiet_start = models.TimeField(null=True, blank=True)
    quiet_end = models.TimeField(null=True, blank=True)
    attributes = models.JSONField(default=dict, blank=True, db_default={})
    created_at = models.DateTimeField(db_default=Now(), editable=False)

    class Meta:
        # `unique=True` would add a second index, for LIKE, to a table of many millions.
        constraints = [models.UniqueConstraint(fields=["user_id"], name="recipient_user_id")]

    def __str__(self) -> str:
        return self.user_id


class Address(models.Model):
    """A device token, mailbox or number. Its value never changes, so history can point at it."""

    # The constraint's trigger would run three times for each imported row. Writers lock the
    # recipient instead, or insert a notification, whose own constraint does.
    recipient = models.ForeignKey(
        Recipient, models.CASCADE, related_name="addresses", db_constraint=False
    )
    kind = models.SmallIntegerField(choices=AddressKind)
    state = models.SmallIntegerField(choices=AddressState, db_default=AddressState.ACTIVE)
    verified = models.BooleanField(db_default=False)
    value = models.CharField(max_length=1024)
    platform = models.CharField(max_length=10, blank=True, db_default="")
    app = models.CharField(max_length=200, blank=True, db_default="")
    # A Web Push subscription's secrets. Only sending reads them: no answer, page or export may.
    keys = models.BinaryField(null=True)
    registered_at = models.DateTimeField(db_default=Now())

    class Meta:
        verbose_name_plural = "addresses"
        constraints = [
            models.UniqueConstraint(
                fields=["recipient", "kind"],
                condition=Q(state=AddressState.ACTIVE, kind__in=ONE_PER_PERSON),
                name="address_one_mailbox_and_number",
            ),
            models.UniqueConstraint(
                fields=["value"],
                condition=Q(
                    kind=AddressKind.DEVICE, state__in=[AddressState.ACTIVE, AddressState.DEAD]
                ),
                name="address_one_owner_per_token",
            ),
        ]
        indexes = [
            models.Index(
                Lower("value"),
                condition=Q(kind__in=ONE_PER_PERSON),
                name="address_search",
            )
        ]

    def __str__(self) -> str:
        return self.value

    @property
    def default_channel(self) -> Channel:
        return channels.default_for(self.kind).channel


class Suppression(models.Model):
    """An address that must be left alone. It is kept as a hash, so it outlives an erasure.

    Every suppression stops the types that can be switched off. `sender` says whose mandatory
    messages it stops as well: everyone's, one sender's, or nobody's.
    """

    EVERY_SENDER = "*"

    class Cause(models.TextChoices):
        DEAD_ADDRESS = "dead_address"
        COMPLAINT = "complaint"
        STOP = "stop", "Replied STOP"

    digest = models.CharField(max_length=64)
    channel = models.SmallIntegerField(choices=channel_choices)
    cause = models.CharField(max_length=20, choices=Cause)
    sender = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["digest", "channel", "cause", "sender"], name="suppression_key"
            )
        ]

    def __str__(self) -> str:
        return f"{self.get_cause_display()} ({self.digest[:8]})"


class Erasure(models.Model):
    """Someone who has been erased, while workers that had loaded them may still be writing."""

    recipient_id = models.BigIntegerField(primary_key=True)
    last_lease = models.BigIntegerField(
        null=True, help_text="Workers with a later lease began after the person was gone."
    )

    def __str__(self) -> str:
        return f"Erasure of recipient {self.recipient_id}"
