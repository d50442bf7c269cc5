"""The matches' tables."""

from datetime import datetime

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from notifier.models import Fanout, Recipient


class Match(models.Model):
    """A match. Whatever changes its jobs, entries or lineup locks this row first."""

    id = models.AutoField(primary_key=True)
    key = models.CharField("id", max_length=200, unique=True, help_text="The caller's id for it.")
    name = models.CharField(max_length=200)
    starts_at = models.DateTimeField(null=True, blank=True, help_text="Empty while it is delayed.")
    cancelled = models.BooleanField(default=False)
    remind_before_seconds = models.PositiveIntegerField(default=1800)
    window_seconds = models.PositiveIntegerField(default=300)
    data = models.JSONField(
        default=dict, db_default={}, blank=True, help_text="More variables for its templates."
    )
    follow_changes = models.BooleanField(
        default=True, db_default=True, help_text="A person may get three alerts, and not one."
    )
    entrants = models.IntegerField(default=0, help_text="Kept so that no page counts entries.")
    changed_at = models.DateTimeField(db_default=Now())

    class Meta:
        verbose_name_plural = "matches"
        indexes = [models.Index(fields=["starts_at"], name="match_start")]
        permissions = [("move_match", "Can move or cancel a match")]

    def __str__(self) -> str:
        return self.name

    def has_started(self, now: datetime) -> bool:
        return self.starts_at is not None and self.starts_at <= now


class MatchJob(models.Model):
    """The one timer of a match for one kind of message. Each firing starts a fan-out."""

    class Kind(models.TextChoices):
        """The keys of the notification types."""

        REMINDER = "lineup_reminder"
        ALERT = "lineup_alert"
        UPDATE = "match_update"

    class Status(models.TextChoices):
        WAITING = "waiting", "Waiting for a start time"
        SCHEDULED = "scheduled"
        CLAIMED = "claimed"
        FIRED = "fired"
        CANCELLED = "cancelled"
        EXPIRED = "expired"

    id = models.AutoField(primary_key=True)
    match = models.ForeignKey(Match, models.CASCADE, related_name="jobs", db_index=False)
    kind = models.CharField(max_length=30, choices=Kind)
    fire_at = models.DateTimeField(null=True, blank=True)
    version = models.PositiveIntegerField(default=0)
    status = models.CharField(max_length=10, choices=Status)
    leased_until = models.DateTimeField(null=True, blank=True)
    follow_up_by = models.DateTimeField(
        null=True, blank=True, help_text="When it runs again, having waited for another."
    )
    edits_only = models.BooleanField(
        default=False, db_default=False, help_text="Its next run looks only at edited entries."
    )
    fanout = models.ForeignKey(
        Fanout,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        help_text="Its latest run over everyone, which takes the place of those before.",
    )
    notifications = ArrayField(
        models.BigIntegerField(),
        default=list,
        db_default=[],
        blank=True,
        help_text="Each reminder or update, or the first alert, the second and so on.",
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["match", "kind"], name="matchjob_key")]
        indexes = [
            models.Index(
                fields=["fire_at"],
                condition=Q(status__in=["scheduled", "claimed"]),
                name="matchjob_due",
            ),
            models.Index(
                fields=["follow_up_by"],
                condition=Q(follow_up_by__isnull=False),
                name="matchjob_follow_up",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} for {self.match}"

    def is_too_late(self, now: datetime) -> bool:
        """Return whether teams have locked. That a match is abandoned is news even then."""
        is_abandoned = self.kind == self.Kind.UPDATE and self.match.cancelled
        return self.match.has_started(now) and not is_abandoned

    @property
    def first_current_run(self) -> int | None:
        """Return the id of its latest run over everyone, unless another is about to begin."""
        return self.fanout_id if self.status == self.Status.FIRED or self.edits_only else None


class Player(models.Model):
    """A number for the caller's id of a player, which millions of entries repeat."""

    id = models.AutoField(primary_key=True)
    match = models.ForeignKey(Match, models.CASCADE, related_name="players", db_index=False)
    key = models.CharField(max_length=200)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["match", "key"], name="player_key")]

    def __str__(self) -> str:
        return self.key


class Entry(models.Model):
    """All of one person's teams for one match.

    It has one full index and no foreign-key triggers, so that millions load and go quickly.
    """

    pk = models.CompositePrimaryKey("match", "recipient")
    match = models.ForeignKey(
        Match, models.DO_NOTHING, related_name="entries", db_index=False, db_constraint=False
    )
    recipient = models.ForeignKey(
        Recipient, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False
    )
    teams = models.TextField(help_text="JSON: each team's id, with its players' numbers.")
    players = ArrayField(models.IntegerField(), help_text="Everyone in any of the teams, once.")
    alert_version = models.PositiveIntegerField(
        null=True, blank=True, help_text="The version of the alert that is to look at this edit."
    )

    class Meta:
        verbose_name_plural = "entries"
        indexes = [
            models.Index(
                fields=["match", "recipient", "alert_version"],
                condition=Q(alert_version__isnull=False),
                name="entry_edited",
            )
        ]

    def __str__(self) -> str:
        return f"Entry {self.pk}"


class Lineup(models.Model):
    """One version of who is playing. Each delivery records the version that it told of."""

    id = models.AutoField(primary_key=True)
    match = models.ForeignKey(Match, models.CASCADE, related_name="lineups", db_index=False)
    version = models.PositiveIntegerField()
    sides = models.JSONField()
    names = models.JSONField(default=dict, db_default={}, blank=True)
    playing = ArrayField(
        models.IntegerField(), help_text="The numbers of those who play or are substitutes."
    )
    changed = ArrayField(
        models.IntegerField(),
        default=list,
        db_default=[],
        help_text="Those of them who had another place in an earlier version.",
    )
    published_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["match", "version"], name="lineup_key")]

    def __str__(self) -> str:
        return f"Lineup {self.version} of {self.match}"
