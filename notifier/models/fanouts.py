"""Fan-outs and their chunks."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from notifier.codes import ChunkState, FanoutState, channel_choices
from notifier.models.notifications import Notification


class Fanout(models.Model):
    """A resumable run of one notification over an audience."""

    id = models.AutoField(primary_key=True)
    notification = models.ForeignKey(Notification, models.CASCADE, related_name="fanouts")
    audience = models.CharField(max_length=50, help_text="The name that an app registered.")
    parameters = models.JSONField(default=dict, blank=True)
    channel = models.SmallIntegerField(choices=channel_choices)
    queue = models.CharField(max_length=30)
    state = models.SmallIntegerField(choices=FanoutState, default=FanoutState.RUNNING)
    starts_at = models.DateTimeField()
    window_seconds = models.FloatField(null=True, blank=True, help_text="Spread it over this time.")
    rate = models.FloatField(null=True, blank=True, help_text="At most so many people a second.")
    budget = models.IntegerField(
        null=True, blank=True, help_text="How many more people it may send to before it waits."
    )
    urgent = models.BooleanField(
        default=False, db_default=False, help_text="Its chunks go ahead of others on its queue."
    )
    paced_until = models.DateTimeField(help_text="When its pace catches up with what it has sent.")
    issued = models.IntegerField(default=0, help_text="How many people its pace has let through.")
    planned_through = models.BigIntegerField(default=0)
    planned_size = models.IntegerField(default=0)
    planned = models.BooleanField(default=False)
    released_at = models.DateTimeField(null=True, blank=True)
    closed_at = models.DateTimeField(
        null=True, blank=True, help_text="When its last call and its last retry had ended."
    )

    class Meta:
        verbose_name = "fan-out"
        indexes = [models.Index(fields=["queue"], condition=Q(closed_at=None), name="fanout_open")]

    def __str__(self) -> str:
        return f"Fan-out {self.pk} ({self.audience})"


class Chunk(models.Model):
    """The people of a fan-out whose recipient ids lie above `after`, up to `through`."""

    id = models.AutoField(primary_key=True)
    fanout = models.ForeignKey(Fanout, models.CASCADE, related_name="chunks")
    after = models.BigIntegerField()
    through = models.BigIntegerField()
    state = models.SmallIntegerField(choices=ChunkState, default=ChunkState.WAITING)
    not_before = models.DateTimeField(db_default=Now())
    lease_id = models.BigIntegerField(null=True, blank=True)
    queued_at = models.DateTimeField(null=True, blank=True)
    worked_at = models.DateTimeField(null=True, blank=True)
    members = ArrayField(
        models.BigIntegerField(),
        default=list,
        help_text="Everyone loaded so far. Counting by these stays cheap in a sparse range.",
    )
    lapses = models.IntegerField(db_default=0, help_text="Leases lost since it was last closed.")
    crashed_on = ArrayField(
        models.BigIntegerField(),
        default=list,
        db_default=[],
        help_text="The member whom a worker was preparing, for each time that one stopped there.",
    )
    stale = models.BooleanField(default=False, help_text="A delivery changed since the count.")
    size = models.IntegerField()
    sent = models.IntegerField(default=0)
    failed = models.IntegerField(default=0)
    unknown = models.IntegerField(default=0)
    skipped = models.IntegerField(default=0)
    not_reached = models.IntegerField(default=0)
    reasons = models.JSONField(default=dict, help_text="People skipped or failed, by reason.")
    groups = models.JSONField(
        null=True, blank=True, help_text="In an experiment, [people, sent] by group."
    )

    class Meta:
        indexes = [
            models.Index(
                fields=["fanout", "not_before", "id"],
                condition=Q(state=ChunkState.WAITING),
                name="chunk_waiting",
            ),
            models.Index(
                fields=["fanout"],
                condition=Q(state__in=[ChunkState.QUEUED, ChunkState.RUNNING, ChunkState.CLOSING]),
                name="chunk_in_flight",
            ),
            models.Index(
                fields=["lease_id"], condition=Q(lease_id__isnull=False), name="chunk_leased"
            ),
            models.Index(fields=["fanout"], condition=Q(stale=True), name="chunk_stale"),
        ]

    def __str__(self) -> str:
        return f"Chunk {self.pk}"
