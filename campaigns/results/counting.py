"""Finds conversions, and adds opens, clicks and conversions to the tallies, once a second.

Only this step writes a tally, a batch at a time, so a burst of clicks waits on no shared row.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import F

from campaigns.models import Campaign, Tally
from notifier import deliveries
from notifier.deliveries import Delivery, groups
from notifier.models import Engagement
from notifier.sql import Statements
from notifier.tracking import engagements, user_events
from notifier.tracking.engagements import Occurrence, Uncounted
from notifier.tracking.user_events import Reported

SQL = Statements(__file__)

BATCH_SIZE = 1000
# What is left after this long waits for the next tick.
_SLICE_SECONDS = 0.4


class _Assignment(NamedTuple):
    """When a person was first tried or held out, and the group that this put them in."""

    at: datetime
    group: int


def count_engagement() -> None:
    deadline = time.monotonic() + _SLICE_SECONDS
    while _count_batch() and time.monotonic() < deadline:
        pass


@transaction.atomic
def _count_batch() -> bool:
    """Count one batch of engagements, and return whether to go on with another."""
    if not SQL.column("try_lock")[0]:
        return False
    if events := user_events.take_new(BATCH_SIZE):
        engagements.record_conversions(list(_conversions(events)))
    if uncounted := engagements.take_uncounted(BATCH_SIZE):
        _add_to_tallies(uncounted)
    return BATCH_SIZE in (len(events), len(uncounted))


def _conversions(events: Sequence[Reported]) -> Iterator[Occurrence]:
    """Yield the conversions among these events.

    A person's window starts when their send began, since few channels confirm a delivery.
    """
    with_goal = Campaign.objects.filter(
        goal_event__in={event.name for event in events}, notification__isnull=False
    )
    for name, seconds, ended_at, notification, day in with_goal.values_list(
        "goal_event", "goal_seconds", "ended_at", "notification", "notification__day"
    ):
        window = timedelta(seconds=seconds)
        # Spares a look at the deliveries of every campaign whose last window has closed.
        near = [e for e in events if e.name == name and not (ended_at and e.at > ended_at + window)]
        made = deliveries.find((event.recipient, notification, day) for event in near)
        for event in near:
            assigned = _assignment(made[event.recipient, notification])
            if assigned and assigned.at <= event.at <= assigned.at + window:
                yield Occurrence(event.recipient, notification, event.at)


def _add_to_tallies(uncounted: Sequence[Uncounted]) -> None:
    sent_as = Campaign.objects.filter(notification__in={new.notification for new in uncounted})
    campaigns = {campaign.send_id: campaign for campaign in sent_as.only("notification", "track")}
    wanted = [
        new
        for new in uncounted
        if (campaign := campaigns.get(new.notification))
        and (campaign.track or new.kind == Engagement.Kind.CONVERTED)
    ]
    made = deliveries.find((new.recipient, new.notification, new.day) for new in wanted)
    increments = Counter(
        (campaigns[new.notification].pk, assigned.group, new.kind)
        for new in wanted
        if (assigned := _assignment(made[new.recipient, new.notification]))
    )
    for (campaign_id, group, kind), people in increments.items():
        tally, _ = Tally.objects.get_or_create(campaign_id=campaign_id, group=group)
        Tally.objects.filter(pk=tally.pk).update(**{kind: F(kind) + people})


def _assignment(made: Sequence[Delivery]) -> _Assignment | None:
    in_group = (
        _Assignment(d.claimed_at, g) for d in made if (g := groups.for_delivery(d)) is not None
    )
    return min(in_group, default=None)
