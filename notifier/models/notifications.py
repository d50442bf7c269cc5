"""Notifications, and the work that is still owed for them."""

from datetime import timedelta

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from notifier.codes import NotificationKind, PendingKind, channel_choices, reason_choices
from notifier.models.callers import Caller
from notifier.models.recipients import Recipient
from notifier.models.types import NotificationType, TemplateVersion


class Notification(models.Model):
    """One accepted request, for one recipient or for a whole audience."""

    kind = models.SmallIntegerField(choices=NotificationKind)
    # Type, caller and wording have no constraint: every request would lock the same three rows.
    type = models.ForeignKey(NotificationType, models.PROTECT, db_index=False, db_constraint=False)
    recipient = models.ForeignKey(
        Recipient, models.CASCADE, null=True, blank=True, related_name="notifications"
    )
    caller = models.ForeignKey(
        Caller, models.PROTECT, null=True, blank=True, db_index=False, db_constraint=False
    )
    idempotency_key = models.CharField(max_length=200, null=True, blank=True)
    fingerprint = models.CharField(max_length=32, blank=True, db_default="")
    template_version = models.ForeignKey(
        TemplateVersion,
        models.PROTECT,
        null=True,
        related_name="+",
        db_index=False,
        db_constraint=False,
        help_text="Its own wording, or its type's at the time it was accepted.",
    )
    channels = ArrayField(models.SmallIntegerField(choices=channel_choices))
    data = models.JSONField(null=True, blank=True, help_text="Empty once a secret is erased.")
    locale = models.CharField(
        max_length=35,
        blank=True,
        default="",
        db_default="",
        help_text="Instead of the person's own.",
    )
    metadata = models.JSONField(null=True, blank=True, help_text="The caller's own, to echo back.")
    traceparent = models.CharField(
        max_length=55, null=True, blank=True, help_text="The W3C trace context of its request."
    )
    attachment_bytes = models.IntegerField(default=0, db_default=0)
    secret = models.BooleanField(db_default=False)
    tracked = models.BooleanField(
        default=False, db_default=False, help_text="Its messages let opens and clicks be counted."
    )
    variable_names = ArrayField(
        models.CharField(max_length=100),
        default=list,
        db_default=[],
        blank=True,
        help_text="The per-person variables that each delivery keeps, in their stored order.",
    )
    origin = models.JSONField(
        null=True, blank=True, help_text="The ids that history shows, such as matchId."
    )
    split = models.JSONField(
        null=True, blank=True, help_text="How its audience divides among variants and a holdout."
    )
    revision = models.IntegerField(
        db_default=0, help_text="Raised to stop messages that were rendered before a change."
    )
    paused = models.BooleanField(db_default=False)
    day = models.DateField(help_text="The partition that holds its deliveries.")
    created_at = models.DateTimeField(db_default=Now())
    send_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    cancelled_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["idempotency_key", "recipient", "type", "caller"],
                name="notification_idempotency",
            )
        ]
        indexes = [models.Index(fields=["day"], name="notification_day")]

    def __str__(self) -> str:
        return f"Notification {self.pk}"


class Attachment(models.Model):
    """A file of a notification's mail. Every attempt reads this one copy."""

    notification = models.ForeignKey(Notification, models.CASCADE, related_name="attachments")
    filename = models.CharField(max_length=255)
    content_type = models.CharField(max_length=255)
    content = models.BinaryField()
    content_id = models.CharField(max_length=255, default="", db_default="")

    def __str__(self) -> str:
        return f"Attachment {self.pk}"


class Withdrawal(models.Model):
    """Says that a notification's items are no longer shown in any inbox."""

    notification = models.OneToOneField(
        Notification, models.CASCADE, primary_key=True, related_name="withdrawal"
    )
    created_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return f"Withdrawal of notification {self.pk}"


class LimitCounter(models.Model):
    """How much of one of a type's limits an address, a prefix or a country has used."""

    key = models.CharField(
        max_length=64, primary_key=True, help_text="A hash of the limit and what it counts."
    )
    used = models.IntegerField()
    resets_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"{self.used} used"


class Lease(models.Model):
    """A worker's hold on some pending rows or a chunk. Without it, the worker can claim nothing."""

    expires_at = models.DateTimeField()
    preparing = models.BigIntegerField(
        null=True,
        blank=True,
        help_text="The pending row or chunk member being prepared, if it has lapsed before.",
    )

    def __str__(self) -> str:
        return f"Lease {self.pk}"


class Pending(models.Model):
    """A send, retry or fallback that is still owed.

    It has no foreign keys, so that adding work never waits on a lock or fails on an erasure.
    """

    kind = models.SmallIntegerField(choices=PendingKind)
    notification_id = models.BigIntegerField()
    recipient_id = models.BigIntegerField()
    channel = models.SmallIntegerField(choices=channel_choices)
    address_id = models.BigIntegerField(db_default=0, help_text="0 means whichever they have.")
    fanout_id = models.IntegerField(db_default=0)
    chunk_id = models.IntegerField(db_default=0)
    queue = models.CharField(max_length=30)
    stream = models.BigIntegerField(
        db_default=0, help_text="Its caller and type. A queue's streams take turns."
    )
    due_at = models.DateTimeField()
    reason = models.SmallIntegerField(
        choices=reason_choices, db_default=0, help_text="Why a worker last put it off, if known."
    )
    parked = models.BooleanField(db_default=False, help_text="Waiting for a pause to end.")
    lease_id = models.BigIntegerField(null=True, blank=True)
    earlier_attempts = models.SmallIntegerField(
        db_default=0,
        help_text="Those made before the last replay. They do not count against the type's limit.",
    )
    lapsed = models.BooleanField(db_default=False, help_text="Its last worker never gave it back.")
    crashes = models.SmallIntegerField(
        db_default=0, help_text="How many workers have stopped while preparing this very row."
    )

    class Meta:
        verbose_name_plural = "pending"
        indexes = [
            models.Index(
                fields=["queue", "stream", "due_at"],
                condition=Q(lease_id=None),
                name="pending_waiting",
            ),
            models.Index(
                fields=["lease_id"], condition=Q(lease_id__isnull=False), name="pending_leased"
            ),
            models.Index(fields=["notification_id", "recipient_id"], name="pending_notification"),
        ]

    def __str__(self) -> str:
        return f"Notification {self.notification_id} on {self.queue}"


class RefusedRequests(models.Model):
    """How many requests a limit has refused in ten minutes, for one prefix and one person."""

    PERIOD = timedelta(minutes=10)

    period = models.DateTimeField()
    last_at = models.DateTimeField("last refused")
    type = models.ForeignKey("NotificationType", models.CASCADE, related_name="+", db_index=False)
    recipient_id = models.BigIntegerField(db_index=True, help_text="0 for users who are unknown.")
    per = models.CharField("limit per", max_length=10)
    country = models.CharField(max_length=3, blank=True)
    prefix = models.CharField(max_length=20, blank=True, db_index=True)
    count = models.IntegerField()

    class Meta:
        verbose_name = verbose_name_plural = "refused requests"
        constraints = [
            models.UniqueConstraint(
                fields=["period", "type", "recipient_id", "per", "country", "prefix"],
                name="refusedrequests_key",
            )
        ]

    def __str__(self) -> str:
        return f"{self.count} refused"
