"""Users' opens, clicks and events.

`people/erasures.sql` clears those that have no foreign keys.
"""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from notifier.models.recipients import Recipient


class Engagement(models.Model):
    """The first time that a person opened a notification, clicked in it, or met its goal."""

    class Kind(models.TextChoices):
        OPENED = "opened"
        CLICKED = "clicked"
        CONVERTED = "converted"

    recipient_id = models.BigIntegerField()
    notification_id = models.BigIntegerField()
    kind = models.CharField(max_length=10, choices=Kind)
    at = models.DateTimeField()
    day = models.DateField(help_text="The notification's. It is kept as long as its deliveries.")
    counted = models.BooleanField(db_default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["recipient_id", "notification_id", "kind"], name="engagement_once"
            )
        ]
        indexes = [
            models.Index(fields=["id"], condition=Q(counted=False), name="engagement_uncounted"),
            models.Index(fields=["day"], name="engagement_day"),
        ]

    def __str__(self) -> str:
        return self.get_kind_display()


class UserEvent(models.Model):
    """Something that a caller says a person did, such as a purchase."""

    recipient_id = models.BigIntegerField()
    name = models.CharField(max_length=200)
    at = models.DateTimeField()
    data = models.JSONField(null=True, blank=True)
    created_at = models.DateTimeField(db_default=Now())
    compared = models.BooleanField(db_default=False, help_text="With the goals of campaigns.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["recipient_id", "name", "at"], name="userevent_once")
        ]
        indexes = [models.Index(fields=["id"], condition=Q(compared=False), name="userevent_new")]

    def __str__(self) -> str:
        return self.name


class LastEvent(models.Model):
    """The last time that a person did something. It outlives the events themselves."""

    pk = models.CompositePrimaryKey("recipient", "name")
    recipient = models.ForeignKey(Recipient, models.CASCADE, related_name="+", db_index=False)
    name = models.CharField(max_length=200)
    at = models.DateTimeField(help_text="By the caller's clock, which may be five minutes ahead.")

    def __str__(self) -> str:
        return self.name


class EventName(models.Model):
    """A name that callers have lately given to events. There may be only so many."""

    id = models.AutoField(primary_key=True)
    name = models.CharField(max_length=200, unique=True)
    last_seen = models.DateField()

    def __str__(self) -> str:
        return self.name


class LastClick(models.Model):
    """The last time that a person clicked in any message. It outlives their engagements."""

    recipient = models.OneToOneField(Recipient, models.CASCADE, primary_key=True, related_name="+")
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Last click of recipient {self.recipient_id}"
