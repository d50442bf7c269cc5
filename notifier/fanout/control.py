"""Everything that an app may do to its fan-outs. Apps write none of the core's rows themselves.

A notification may have several fan-outs, such as one for each time zone. Most functions take its
id, and act on them all. Call them in a transaction that holds the app's own row, such as the
campaign: that lock comes before any of the core's.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, Min, OuterRef, Q, QuerySet
from django.db.models.functions import Least, Now
from django.utils import timezone

from notifier import pending
from notifier.codes import Channel, ChunkState, FanoutState, NotificationKind, Status
from notifier.fanout import counts, planning
from notifier.models import (
    Chunk,
    DeadLetter,
    Fanout,
    Notification,
    NotificationType,
    Pending,
    TemplateVersion,
)
from notifier.runtime import waking
from notifier.runtime.pools import CONTROL, queue_for
from notifier.sending.policy import LONGEST_BACKOFF_SECONDS

_IN_FLIGHT = [ChunkState.QUEUED, ChunkState.RUNNING, ChunkState.CLOSING]


def create_notification(
    type: NotificationType,
    channel: Channel,
    *,
    expires_at: datetime,
    origin: Mapping[str, str],
    send_at: datetime | None = None,
    data: Mapping[str, Any] | None = None,
    variable_names: Sequence[str] = (),
    template_version: TemplateVersion | None = None,
    more_channels: Sequence[Channel] = (),
    tracked: bool = False,
    idempotency_key: str | None = None,
    traceparent: str | None = None,
) -> Notification:
    """Create a notification for an audience.

    However many fan-outs it has, each channel gets it once. With the `idempotency_key` of a
    caller's request, retention removes it as it does a single one. Without, the app must.
    """
    send_at = send_at or timezone.now()
    return Notification.objects.create(
        kind=NotificationKind.AUDIENCE,
        type=type,
        template_version_id=template_version.pk if template_version else type.template_version_id,
        channels=[channel, *more_channels],
        data=dict(data or {}),
        variable_names=list(variable_names),
        origin=dict(origin),
        tracked=tracked,
        idempotency_key=idempotency_key,
        traceparent=traceparent,
        day=send_at.astimezone(UTC).date(),
        send_at=send_at,
        expires_at=expires_at,
    )


def start(
    notification: Notification,
    audience: str,
    parameters: Mapping[str, Any],
    *,
    starts_at: datetime | None = None,
    window_seconds: float | None = None,
    rate: float | None = None,
    budget: int | None = None,
    channel: int | None = None,
    urgent: bool = False,
    at_once: bool = False,
) -> Fanout:
    """Start a fan-out on one channel, by default the notification's first.

    With a `budget`, it sends to so many people, picked at random, and waits.

    `at_once` plans the first chunk here, so that a small audience never goes to the planner. It
    is for an audience whose first keys an index gives, however few and far apart they are.
    """
    starts_at = starts_at or timezone.now()
    channel = channel or notification.channels[0]
    fanout = Fanout.objects.create(
        notification=notification,
        audience=audience,
        parameters=dict(parameters),
        channel=channel,
        queue=queue_for(notification.type.priority, channel),
        starts_at=starts_at,
        paced_until=starts_at,
        window_seconds=window_seconds,
        rate=rate,
        budget=budget,
        urgent=urgent,
    )
    if at_once:
        planning.plan_first_chunk(fanout)
    else:
        waking.publish("notifier.plan", fanout.pk, queue=CONTROL)
    return fanout


@transaction.atomic
def supersede(fanouts: QuerySet[Fanout]) -> None:
    """Stop fan-outs at their next claim. A later one of their notification sends the rest."""
    for fanout in fanouts.filter(state=FanoutState.RUNNING):
        pending.expedite(
            Pending.objects.filter(notification_id=fanout.notification_id, fanout_id=fanout.pk)
        )
    fanouts.filter(state=FanoutState.RUNNING).update(state=FanoutState.CANCELLED)


def revise(notification: int, **fields: Any) -> None:
    """Update a notification. Messages that are rendered and not yet sent are rendered again."""
    Notification.objects.filter(pk=notification).update(revision=F("revision") + 1, **fields)


def write_off_failures(notifications: Sequence[int]) -> None:
    """Forget the failures so far, before a fan-out tries again for whoever is still owed.

    The failures so far leave the dead letters and the counts. Whoever fails again comes back.
    """
    DeadLetter.objects.filter(status=Status.FAILED, notification_id__in=notifications).delete()
    counts.write_off(notifications)


def set_deadline(notification: int, expires_at: datetime) -> None:
    Notification.objects.filter(pk=notification).update(expires_at=expires_at)


def remove(notifications: Iterable[int]) -> None:
    """Delete notifications with their fan-outs. Wait until their deliveries have been dropped."""
    ids = list(notifications)
    Chunk.objects.filter(fanout__notification__in=ids).delete()
    Notification.objects.filter(pk__in=ids).delete()


def set_rate(notification: int, rate: float | None) -> None:
    _open(notification).update(rate=rate, paced_until=Least("paced_until", Now()))


def share_rate(notification: int, rate: float) -> None:
    """Divide a rate among the fan-outs that are sending, so that together they keep to it."""
    share = rate / max(1, len(_busy(notification)))
    _open(notification).exclude(rate=share).update(rate=share)


def set_window(notification: int, seconds: float | None, starts_at: datetime) -> None:
    _open(notification).update(window_seconds=seconds, starts_at=starts_at)


def extend_window(notification: int, by: timedelta) -> None:
    _open(notification).update(window_seconds=F("window_seconds") + by.total_seconds())


def share_budget(notification: int) -> None:
    """Divide what is left of the budgets among the fan-outs that are sending."""
    busy = _busy(notification)
    unlocked = _all(notification).select_for_update(no_key=True, skip_locked=True)
    budgets = dict(unlocked.order_by("pk").values_list("pk", "budget"))
    if not (takers := [pk for pk in budgets if pk in busy]):
        return
    each, odd = divmod(sum(budget or 0 for budget in budgets.values()), len(takers))
    shares = {pk: each + (place < odd) for place, pk in enumerate(takers)}
    for pk, budget in budgets.items():
        if budget != (share := shares.get(pk, 0)):
            Fanout.objects.filter(pk=pk).update(budget=share)


def lift_budget(notification: int) -> None:
    _all(notification).update(budget=None)


def has_spent_budget(notification: int) -> bool:
    """Return whether the whole budget has been sent, the retries included."""
    # A worker may yet give back what it has taken of the budget.
    in_flight = Chunk.objects.filter(fanout=OuterRef("pk"), state__in=_IN_FLIGHT)
    if _all(notification).filter(Q(budget__gt=0) | Exists(in_flight)).exists():
        return False
    # One that is deferred for longer, as by quiet hours, is not worth the wait.
    soon = timezone.now() + timedelta(seconds=LONGEST_BACKOFF_SECONDS)
    return not Pending.objects.filter(notification_id=notification, due_at__lte=soon).exists()


def has_tried_anyone(notification: int) -> bool:
    """Return whether a worker has taken anyone's message, even if its call has not ended."""
    return Chunk.objects.filter(fanout__notification=notification).exclude(members=[]).exists()


def has_people_waiting(notification: int) -> bool:
    return _waiting_chunks(notification).filter(size__gt=0).exists()


def next_turn(notification: int) -> datetime | None:
    """Return when the first of the chunks that are not done may go."""
    unfinished = Chunk.objects.filter(fanout__in=_open(notification)).exclude(state=ChunkState.DONE)
    return unfinished.aggregate(first=Min("not_before"))["first"]


def close_empty_chunks(notification: int) -> None:
    """Let fan-outs finish whose budget is spent, since no worker is given their last chunks."""
    _waiting_chunks(notification).filter(fanout__planned=True, size=0).update(state=ChunkState.DONE)


def _all(notification: int) -> QuerySet[Fanout]:
    return Fanout.objects.filter(notification=notification)


def _open(notification: int) -> QuerySet[Fanout]:
    return _all(notification).filter(closed_at=None)


def _busy(notification: int) -> list[int]:
    """Return the fan-outs with people to send to now, and not only after their quiet hours."""
    due = Chunk.objects.filter(fanout=OuterRef("pk"), not_before__lte=Now())
    busy = _open(notification).filter(Exists(due.exclude(state=ChunkState.DONE)))
    return list(busy.values_list("pk", flat=True))


def _waiting_chunks(notification: int) -> QuerySet[Chunk]:
    return Chunk.objects.filter(fanout__notification=notification, state=ChunkState.WAITING)
