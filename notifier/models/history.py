"""Side tables of the delivery table. An untroubled bulk push writes to none of them."""

from typing import Any

from django.db import models
from django.db.models.functions import Now

from notifier.codes import Reason, Status, channel_choices, reason_choices
from notifier.delivery_keys import DeliveryKey


class DeliveryNote(models.Model):
    recipient_id = models.BigIntegerField()
    notification_id = models.BigIntegerField()
    channel = models.SmallIntegerField(choices=channel_choices)
    address_id = models.BigIntegerField()
    day = models.DateField()
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        abstract = True

    @property
    def key(self) -> DeliveryKey:
        return DeliveryKey(
            self.recipient_id, self.notification_id, self.channel, self.address_id, self.day
        )

    @staticmethod
    def columns(key: DeliveryKey) -> dict[str, Any]:
        """Return a delivery's key as arguments for `filter()` or the constructor."""
        names = ("recipient_id", "notification_id", "channel", "address_id", "day")
        return dict(zip(names, key, strict=True))


class DeliveryEvent(DeliveryNote):
    """Something that happened to a delivery, other than being accepted at the first attempt."""

    class Kind(models.TextChoices):
        ATTEMPT = "attempt"
        RECEIPT = "receipt"
        FALLBACK = "fallback"
        STAFF = "staff"
        OUTAGE = "outage"

    kind = models.CharField(max_length=10, choices=Kind)
    status = models.SmallIntegerField(choices=Status, help_text="The delivery's, afterwards.")
    reason = models.SmallIntegerField(choices=reason_choices, default=Reason.NONE)
    account = models.CharField(max_length=100, blank=True)
    detail = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["recipient_id", "notification_id"], name="event_delivery")]

    def __str__(self) -> str:
        return f"{self.get_kind_display()}: {self.detail}"


class ProviderMessage(DeliveryNote):
    """An SMS or an email that a provider took, to be found by the id that it was given."""

    message_id = models.CharField(max_length=255)
    attempt = models.SmallIntegerField()
    sender = models.CharField(max_length=400, blank=True, db_default="")
    segments = models.SmallIntegerField(null=True, blank=True)
    delivered = models.BooleanField(
        db_default=False, help_text="Set for a part of a long SMS, where each has its own receipt."
    )

    class Meta:
        indexes = [
            models.Index(fields=["message_id"], name="providermessage_id"),
            models.Index(fields=["recipient_id"], name="providermessage_recipient"),
        ]

    def __str__(self) -> str:
        return self.message_id


class DeadLetter(DeliveryNote):
    """A delivery that waits for a person: it ran out of attempts, or its outcome is unknown."""

    status = models.SmallIntegerField(choices=Status)
    detail = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["status", "id"], name="deadletter_status")]
        constraints = [
            models.UniqueConstraint(
                fields=["recipient_id", "notification_id", "channel", "address_id"],
                name="deadletter_delivery",
            )
        ]

    def __str__(self) -> str:
        return f"{self.get_status_display()} {self.get_channel_display()}"
