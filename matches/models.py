from django.db import models
from django.db.models import Q

from notifier.models import Fanout, Recipient


class Match(models.Model):
    id = models.AutoField(primary_key=True)
    key = models.CharField(max_length=200, unique=True, help_text="The caller's id for it.")
    name = models.CharField(max_length=200)
    starts_at = models.DateTimeField(null=True, blank=True, help_text="Empty while it is delayed.")
    cancelled = models.BooleanField(default=False)
    remind_before_seconds = models.PositiveIntegerField(default=1800)
    window_seconds = models.PositiveIntegerField(default=300)

    class Meta:
        verbose_name_plural = "matches"

    def __str__(self) -> str:
        return self.name


class MatchJob(models.Model):
    """The one timer of a match for one kind of message."""

    class Kind(models.TextChoices):
        REMINDER = "lineup_reminder"

    class Status(models.TextChoices):
        SCHEDULED = "scheduled"
        CLAIMED = "claimed"
        DONE = "done"
        CANCELLED = "cancelled"
        EXPIRED = "expired"

    id = models.AutoField(primary_key=True)
    match = models.ForeignKey(Match, models.CASCADE, related_name="jobs", db_index=False)
    kind = models.CharField(max_length=30, choices=Kind)
    fire_at = models.DateTimeField(null=True, blank=True)
    version = models.PositiveIntegerField(default=0)
    status = models.CharField(max_length=10, choices=Status)
    leased_until = models.DateTimeField(null=True, blank=True)
    fanout = models.ForeignKey(Fanout, models.SET_NULL, null=True, blank=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["match", "kind"], name="matchjob_key")]
        indexes = [
            models.Index(
                fields=["fire_at"],
                condition=Q(status__in=["scheduled", "claimed"]),
                name="matchjob_due",
            )
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} for {self.match}"


class Entry(models.Model):
    match = models.ForeignKey(Match, models.CASCADE, related_name="entries", db_index=False)
    recipient = models.ForeignKey(Recipient, models.CASCADE, related_name="+")
    teams = models.JSONField()

    class Meta:
        verbose_name_plural = "entries"
        constraints = [models.UniqueConstraint(fields=["match", "recipient"], name="entry_key")]

    def __str__(self) -> str:
        return f"Entry {self.pk}"
