"""The tables of campaigns and broadcasts."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from campaigns.lists.models import ListMember, RecipientList
from campaigns.topics.models import Follower
from notifier.codes import channel_choices
from notifier.errors import Refusal
from notifier.models import (
    Caller,
    Fanout,
    Notification,
    NotificationType,
    Recipient,
    TemplateVersion,
)

__all__ = ["Follower", "ListMember", "RecipientList"]


class State(models.TextChoices):
    DRAFT = "draft"
    SCHEDULED = "scheduled"
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"
    CANCELLED = "cancelled"


UNDER_WAY = [State.SCHEDULED, State.RUNNING, State.PAUSED]


class PauseReason(models.TextChoices):
    MANUAL = "manual"
    FIRST_WAVE = "first_wave"
    FAILURES = "failures"
    RESTORED = "restored"
    APPROVAL = "approval"


class Source(models.TextChoices):
    ALL = "all", "Everyone"
    FILTER = "filter", "People who match conditions"
    SEGMENT = "segment", "A segment"
    LIST = "list", "A list"
    USER_IDS = "user_ids", "These user ids"
    MATCH = "match", "A match's entrants"


class Goal(NamedTuple):
    """What counts as a conversion: this event, within so many seconds of a person's send."""

    event: str
    seconds: int


class Segment(models.Model):
    """Saved conditions. A campaign holds a copy of each segment that it uses."""

    id = models.AutoField(primary_key=True)
    key = models.CharField("name", max_length=200, unique=True)
    conditions = models.JSONField()
    updated_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return self.key


class Campaign(models.Model):
    """One message to an audience. With `repeat` it is a series, and only its runs send."""

    id = models.AutoField(primary_key=True)
    name = models.CharField(max_length=200)
    type = models.ForeignKey(NotificationType, models.PROTECT, related_name="+")
    channel = models.SmallIntegerField(choices=channel_choices)
    # With variants, the first one's.
    template_version = models.ForeignKey(TemplateVersion, models.PROTECT, related_name="+")
    holdout_percent = models.FloatField(null=True, blank=True)
    rest_template_version = models.ForeignKey(
        TemplateVersion,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="A copy of the variant that was chosen after the first wave.",
    )

    source = models.CharField(max_length=10, choices=Source)
    conditions = models.JSONField(default=list, blank=True)
    segments = models.JSONField(
        default=list, db_default=[], blank=True, help_text="Copies of those that it uses."
    )
    recipient_list = models.ForeignKey(
        RecipientList, models.PROTECT, null=True, blank=True, related_name="campaigns"
    )
    match_key = models.CharField(max_length=200, null=True, blank=True)
    member_count = models.IntegerField(default=0, help_text="How many user ids it names.")
    expected_size = models.IntegerField(default=0, help_text="As last estimated.")

    send_at = models.DateTimeField(null=True, blank=True)
    local_time = models.CharField(
        max_length=19, null=True, blank=True, help_text="A date and time with no zone."
    )
    window_seconds = models.PositiveIntegerField(null=True, blank=True)
    rate = models.FloatField(null=True, blank=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    first_wave = models.PositiveIntegerField(null=True, blank=True)
    max_failure_percent = models.PositiveSmallIntegerField(default=25)

    repeat = models.JSONField(null=True, blank=True)
    next_run_day = models.DateField(null=True, blank=True)
    series = models.ForeignKey(
        "self", models.PROTECT, null=True, blank=True, related_name="runs", db_index=False
    )
    run_day = models.DateField(null=True, blank=True)
    skips_before = models.DateTimeField(
        null=True, blank=True, help_text="A series or a run leaves out what was due earlier."
    )

    track = models.BooleanField(default=False, db_default=False)
    goal_event = models.CharField(max_length=200, blank=True, default="", db_default="")
    goal_seconds = models.PositiveIntegerField(default=0, db_default=0)

    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    pause_reason = models.CharField(max_length=20, choices=PauseReason, blank=True)
    pause_detail = models.TextField(blank=True)
    paused_at = models.DateTimeField(null=True, blank=True)
    rest_approved = models.BooleanField(
        default=False, help_text="It may go on past its first wave."
    )
    requested_by = models.CharField(
        max_length=200, blank=True, help_text="Who last started or changed it, and cannot approve."
    )
    approved_size = models.IntegerField(
        null=True, blank=True, help_text="The most people that a second person's approval covers."
    )
    judged_sent = models.IntegerField(default=0, help_text="What the failure guard has passed.")
    judged_failed = models.IntegerField(default=0)
    retry_after_chunk = models.IntegerField(
        null=True, blank=True, help_text="How far a retry of the failed has got."
    )
    retry_paced_until = models.DateTimeField(null=True, blank=True)
    # Pruning removes the notification and its fan-outs. The campaign then keeps `totals`.
    notification = models.OneToOneField(
        Notification, models.DO_NOTHING, null=True, blank=True, db_constraint=False
    )
    totals = models.JSONField(null=True, blank=True)
    group_totals = models.JSONField(null=True, blank=True, help_text="[people, sent] by group.")

    created_by = models.CharField(max_length=200)
    idempotency_key = models.CharField(max_length=200, null=True, blank=True)
    fingerprint = models.CharField(max_length=64, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    launched_at = models.DateTimeField(null=True, blank=True)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        permissions = [("run_campaign", "Can start, pause, resume and cancel campaigns")]
        constraints = [
            models.UniqueConstraint(
                fields=["idempotency_key", "created_by"], name="campaign_idempotency"
            ),
            models.UniqueConstraint(fields=["series", "run_day"], name="campaign_one_run_a_day"),
        ]
        indexes = [
            models.Index(fields=["id"], condition=Q(state__in=UNDER_WAY), name="campaign_under_way")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def public_id(self) -> str:
        return str(self.pk)

    @classmethod
    def with_public_ids(cls, ids: Iterable[str]) -> models.QuerySet["Campaign"]:
        return cls.objects.filter(pk__in=[t for t in ids if re.fullmatch(r"[1-9][0-9]{0,8}", t)])

    @property
    def send_id(self) -> int:
        """Return the id of the campaign's notification, or 0 until it has begun to send."""
        return self.notification_id or 0

    @property
    def fanouts(self) -> models.QuerySet[Fanout]:
        return Fanout.objects.filter(notification=self.send_id)

    @property
    def open_fanouts(self) -> models.QuerySet[Fanout]:
        return self.fanouts.filter(closed_at=None)

    @property
    def is_in_first_wave(self) -> bool:
        return self.first_wave is not None and not self.rest_approved

    @cached_property
    def variant_list(self) -> list["Variant"]:
        return list(self.variants.select_related("template_version"))

    @property
    def template_versions(self) -> list[TemplateVersion]:
        """Return each variant's template version, or else the campaign's own."""
        return [variant.template_version for variant in self.variant_list] or [
            self.template_version
        ]

    @property
    def chosen_variant(self) -> str | None:
        return self.rest_template_version.variant if self.rest_template_version else None

    @property
    def has_results(self) -> bool:
        return bool(self.holdout_percent or self.track or self.goal or self.variant_list)

    def template_version_named(self, variant: str) -> TemplateVersion:
        by_name = {
            each.template_version.variant: each.template_version for each in self.variant_list
        }
        if variant not in by_name:
            detail = f"Must be one of {', '.join(by_name)}." if by_name else "It has no variants."
            raise Refusal("unknown_variant", detail, field="variant")
        return by_name[variant]

    @property
    def goal(self) -> Goal | None:
        return Goal(self.goal_event, self.goal_seconds) if self.goal_event else None

    @goal.setter
    def goal(self, goal: Goal | None) -> None:
        self.goal_event, self.goal_seconds = goal or ("", 0)

    def note(self, kind: "Action.Kind", author: str, detail: str = "") -> None:
        self.actions.create(kind=kind, author=author, detail=detail)


class Variant(models.Model):
    """One of the template versions that a campaign's people are divided among.

    The version has its name.
    """

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="variants")
    template_version = models.ForeignKey(TemplateVersion, models.PROTECT, related_name="+")
    weight = models.FloatField()

    class Meta:
        ordering = ["template_version__group"]

    def __str__(self) -> str:
        return self.template_version.variant


class PastTemplateVersion(models.Model):
    """A template version that went out, and was then replaced by an edit."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="past_template_versions")
    template_version = models.ForeignKey(TemplateVersion, models.PROTECT, related_name="+")
    replaced_at = models.DateTimeField(db_default=Now())

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.template_version} of campaign {self.campaign_id}"


class Member(models.Model):
    """Someone whom a campaign names by user id."""

    pk = models.CompositePrimaryKey("campaign", "recipient")
    campaign = models.ForeignKey(
        Campaign, models.CASCADE, related_name="members", db_index=False, db_constraint=False
    )
    recipient = models.ForeignKey(Recipient, models.CASCADE, related_name="+", db_constraint=False)

    def __str__(self) -> str:
        return f"Recipient {self.recipient_id} in campaign {self.campaign_id}"


class Exclusion(models.Model):
    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="exclusions")
    # Deleting the list would let the campaign through to its people.
    recipient_list = models.ForeignKey(RecipientList, models.PROTECT, related_name="exclusions")

    def __str__(self) -> str:
        return f"{self.campaign} leaves out {self.recipient_list}"


class Wave(models.Model):
    """The part of a campaign that is due at one instant. It gets its fan-out at that time."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="waves")
    starts_at = models.DateTimeField()
    zones = ArrayField(
        models.CharField(max_length=64), null=True, help_text="Empty for people in any zone."
    )
    peopled_zones = ArrayField(
        models.CharField(max_length=64), default=list, help_text="Those in use, largest first."
    )
    last_pass = models.BooleanField(default=False, help_text="For whoever changed zone meanwhile.")
    expected_size = models.IntegerField()
    fanout = models.OneToOneField(Fanout, models.DO_NOTHING, null=True, db_constraint=False)

    class Meta:
        ordering = ["last_pass", "starts_at"]

    def __str__(self) -> str:
        return f"Wave at {self.starts_at:%Y-%m-%d %H:%M} UTC"


# A local-time wave in whose zones nobody was when they were last counted.
EMPTY_WAVE = Q(zones__isnull=False, peopled_zones=[])


class Action(models.Model):
    """Who did what to a campaign."""

    AUTOMATIC = "Notifier"

    class Kind(models.TextChoices):
        CREATED = "created"
        EDITED = "edited"
        TESTED = "tested"
        STARTED = "started"
        PAUSED = "paused"
        RESUMED = "resumed"
        APPROVED = "approved"
        CANCELLED = "cancelled"
        WITHDRAWN = "withdrawn"
        RETRIED = "retried"
        FINISHED = "finished"
        SKIPPED = "skipped"

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="actions")
    kind = models.CharField(max_length=20, choices=Kind)
    author = models.CharField(max_length=200)
    detail = models.TextField(blank=True)
    at = models.DateTimeField(db_default=Now())

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} by {self.author}"


class Reading(models.Model):
    """How many people had been sent to at one moment, for the chart."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="readings")
    at = models.DateTimeField()
    sent = models.IntegerField()
    pending = models.IntegerField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.sent} sent"


class Tally(models.Model):
    """How many people of one group of a campaign have opened, clicked and converted."""

    pk = models.CompositePrimaryKey("campaign", "group")
    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="tallies", db_index=False)
    group = models.SmallIntegerField()
    opened = models.IntegerField(default=0)
    clicked = models.IntegerField(default=0)
    converted = models.IntegerField(default=0)

    def __str__(self) -> str:
        return f"Group {self.group} of campaign {self.campaign_id}"


class BulkType(NotificationType):
    """A proxy that gives marketing a page, and a permission, for pausing bulk types alone."""

    class Meta:
        proxy = True
        default_permissions = ["view"]
        permissions = [("pause_bulktype", "Can pause and resume bulk types")]


class Broadcast(models.Model):
    """A caller's request to send a type to many people. Its fan-outs hold its progress.

    Retention deletes its notification as it does a single one, and this row goes with that.
    """

    # Its name in `Notification.origin`.
    ORIGIN = "broadcastId"
    _TOPICS_NAMED = 3

    id = models.BigAutoField(primary_key=True)
    notification = models.OneToOneField(Notification, models.CASCADE, related_name="+")
    # It has no constraint, or all of a caller's requests would lock the same row.
    caller = models.ForeignKey(
        Caller, models.PROTECT, related_name="+", db_index=False, db_constraint=False
    )
    idempotency_key = models.CharField(max_length=200)
    fingerprint = models.CharField(max_length=32)
    topics = ArrayField(models.TextField(), default=list, blank=True)
    list_key = models.CharField(max_length=200, blank=True)
    match_key = models.CharField(max_length=200, blank=True)

    class Meta:
        default_permissions = ["view"]
        permissions = [("cancel_broadcast", "Can cancel broadcast")]
        constraints = [
            models.UniqueConstraint(
                fields=["caller", "idempotency_key"], name="broadcast_idempotency"
            )
        ]

    def __str__(self) -> str:
        return f"{self.notification.type.key} to {self._whom()}"

    @property
    def public_id(self) -> str:
        """Return its `broadcastId`. The letter tells it from a campaign's, when support asks."""
        return f"b{self.pk}"

    def _whom(self) -> str:
        if self.list_key:
            return f"the list {self.list_key}"
        if self.match_key:
            return f"the entrants of {self.match_key}"
        named, more = self.topics[: self._TOPICS_NAMED], self.topics[self._TOPICS_NAMED :]
        return ", ".join(named) + (f" and {len(more)} more" if more else "")
