"""Adds pending rows for the people whom a notification's fan-outs failed."""

import time
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from notifier import deliveries
from notifier.codes import FanoutState, Status
from notifier.deliveries import Delivery
from notifier.fanout import counts
from notifier.models import Chunk, Fanout, Notification, Pending
from notifier.sending import replaying

_STEP_SECONDS = 0.2
_AHEAD = timedelta(seconds=2)
# The pending table stays small, however many have failed.
_MOST_WAITING = 20_000


class RetryPlace(NamedTuple):
    """How far a retry has got. The app stores it between steps."""

    after_chunk: int = 0
    paced_until: datetime | None = None


def retry_failed(
    notification: Notification, place: RetryPlace, rate: float | None = None
) -> RetryPlace | None:
    """Take one short step of a retry, in the caller's transaction.

    Return None after the last chunk.
    """
    deadline, seconds_apart = time.monotonic() + _STEP_SECONDS, 1 / rate if rate else 0
    waiting = Pending.objects.filter(notification_id=notification.pk)[:_MOST_WAITING].count()
    chunks = Chunk.objects.filter(fanout__notification=notification, failed__gt=0).order_by("pk")
    while waiting < _MOST_WAITING and time.monotonic() < deadline:
        if not (chunk := chunks.filter(pk__gt=place.after_chunk).first()):
            return None
        now = timezone.now()
        due_at = max(now, place.paced_until or now)
        if due_at > now + _AHEAD:
            break
        revived = replaying.start_again(
            notification,
            _worth_retrying(notification, chunk),
            fanout=chunk.fanout_id,
            due_at=due_at,
            seconds_apart=seconds_apart,
        )
        if revived:
            counts.recount(chunk.pk, notification)
            reopened = Fanout.objects.filter(pk=chunk.fanout_id)
            reopened.update(state=FanoutState.RUNNING, closed_at=None)
        waiting += revived
        place = RetryPlace(chunk.pk, due_at + timedelta(seconds=revived * seconds_apart))
    return place


def _worth_retrying(notification: Notification, chunk: Chunk) -> list[Delivery]:
    """Return the retryable failures of people whom no other delivery has reached, or may."""
    found = deliveries.find((member, notification.pk, notification.day) for member in chunk.members)
    return [
        delivery
        for made in found.values()
        if all(delivery.status in (Status.FAILED, Status.SKIPPED) for delivery in made)
        for delivery in made
        if delivery.status == Status.FAILED and delivery.reason in counts.RETRYABLE
    ]
