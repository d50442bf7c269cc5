"""Puts a campaign's failed deliveries back on the work list, a chunk at a time."""

import time
from datetime import timedelta

from django.utils import timezone

from campaigns import progress
from campaigns.models import Campaign
from notifier import waking
from notifier.codes import FanoutState, Reason
from notifier.fanout import counts
from notifier.models import Chunk, Fanout, Pending
from notifier.sql import Statements

SQL = Statements("campaigns", "campaigns")

# A dead, bounced or suppressed address would only fail again.
MENDABLE = [
    Reason.TEMPLATE_ERROR,
    Reason.NO_PROVIDER,
    Reason.REJECTED,
    Reason.RETRIES_EXHAUSTED,
    Reason.UNDELIVERED,
]
_STEP_SECONDS = 0.2
_AHEAD = timedelta(seconds=2)
# The work list stays small, however many have failed.
_MOST_WAITING = 20_000


def worth_it(campaign: Campaign) -> int:
    """How many people a retry would go to."""
    reasons = progress.counts(campaign).reasons
    return sum(reasons.get(reason.code, 0) for reason in MENDABLE)


def begin(campaign: Campaign) -> None:
    campaign.retry_after_chunk, campaign.retry_paced_until = 0, timezone.now()
    step(campaign)


def step(campaign: Campaign) -> None:
    """The campaign must be locked, and is left for the caller to save."""
    notification, deadline = campaign.notification, time.monotonic() + _STEP_SECONDS
    if notification is None or campaign.retry_after_chunk is None:
        return
    waiting = Pending.objects.filter(notification_id=notification.pk)[:_MOST_WAITING].count()
    chunks = Chunk.objects.filter(fanout__notification=notification, failed__gt=0).order_by("pk")
    seconds_each = 1 / campaign.rate if campaign.rate else 0
    while waiting < _MOST_WAITING and time.monotonic() < deadline:
        left = chunks.filter(pk__gt=campaign.retry_after_chunk)
        if not (found := left.values_list("pk", "fanout", "fanout__queue").first()):
            campaign.retry_after_chunk = None
            return
        now = timezone.now()
        due_at = max(now, campaign.retry_paced_until or now)
        if due_at > now + _AHEAD:
            return
        chunk, fanout, queue = found
        revived = SQL.run(
            "retry_chunk",
            chunk=chunk,
            fanout=fanout,
            queue=queue,
            notification=notification.pk,
            day=notification.day,
            expires_at=notification.expires_at,
            reasons=[reason.value for reason in MENDABLE],
            due_at=due_at,
            seconds_each=seconds_each,
        )
        Chunk.objects.select_for_update(no_key=True).filter(pk=chunk).exists()
        counts.recount(chunk, notification)
        Fanout.objects.filter(pk=fanout).update(state=FanoutState.RUNNING, closed_at=None)
        waking.wake([queue])
        waiting += revived
        campaign.retry_after_chunk = chunk
        campaign.retry_paced_until = due_at + timedelta(seconds=revived * seconds_each)
