"""Starts fan-outs, and ends them."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from notifier import stopping, waking
from notifier.codes import Channel, FanoutState
from notifier.models import Fanout, Notification, NotificationType, Pending, Wording
from notifier.pools import CONTROL, queue_for
from notifier.sql import Statements

SQL = Statements("fanout")


def create_notification(
    type: NotificationType,
    channel: Channel,
    *,
    expires_at: datetime,
    origin: Mapping[str, str],
    send_at: datetime | None = None,
    data: Mapping[str, Any] | None = None,
    fact_names: Sequence[str] = (),
    wording: Wording | None = None,
) -> Notification:
    """A notification for an audience. However many fan-outs it has, a person gets it once."""
    send_at = send_at or timezone.now()
    return Notification.objects.create(
        type=type,
        wording_id=wording.pk if wording else type.wording_id,
        channels=[channel],
        data=dict(data or {}),
        fact_names=list(fact_names),
        origin=dict(origin),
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
) -> Fanout:
    starts_at = starts_at or timezone.now()
    channel = notification.channels[0]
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
    )
    waking.publish("notifier.plan", fanout.pk, queue=CONTROL)
    return fanout


@transaction.atomic
def supersede(fanouts: QuerySet[Fanout]) -> None:
    """Stops fan-outs at their next claim. A later one of their notification sends the rest."""
    for fanout in fanouts.filter(state=FanoutState.RUNNING):
        stopping.hurry(
            Pending.objects.filter(notification_id=fanout.notification_id, fanout_id=fanout.pk)
        )
    fanouts.filter(state=FanoutState.RUNNING).update(state=FanoutState.CANCELLED)


def end_due() -> None:
    """Expires fan-outs whose time is up, and closes those that have nothing more under way."""
    SQL.run("expire")
    waking.wake(SQL.column("hurry_stopped"))
    SQL.run("close")
