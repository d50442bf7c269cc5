"""Gives deliveries that have ended badly a fresh round of attempts."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from notifier import deliveries
from notifier.deliveries import Delivery
from notifier.models import Notification
from notifier.notifications import work_list
from notifier.notifications.work_list import Work
from notifier.sql import Statements

SQL = Statements(__file__)


def start_again(
    notification: Notification,
    ended: Sequence[Delivery],
    *,
    fanout: int,
    due_at: datetime,
    seconds_apart: float = 0,
) -> int:
    """Puts deliveries back on the work list, and takes them off the dead letters.

    One whose status has changed since it was read is left alone. Returns how many were not.
    """
    revived = SQL.rows(
        "revive",
        notification=notification.pk,
        day=notification.day,
        recipients=[delivery.recipient for delivery in ended],
        channels=[delivery.channel for delivery in ended],
        addresses=[delivery.address for delivery in ended],
        statuses=[delivery.status for delivery in ended],
    )
    if unaddressed := [recipient for recipient, _, address, *_ in revived if not address]:
        SQL.run(
            "forget", recipients=unaddressed, notification=notification.pk, day=notification.day
        )
    work_list.add(
        Work(
            notification.pk,
            recipient,
            channel,
            notification.type.priority,
            work_list.stream_of(notification.caller_id, notification.type_id),
            min(due_at + timedelta(seconds=place * seconds_apart), notification.expires_at),
            address,
            fanout,
            chunk,
            earlier_attempts=attempts,
        )
        for place, (recipient, channel, address, chunk, attempts) in enumerate(revived)
    )
    deliveries.mark_stale(delivery.chunk for delivery in ended)
    return len(revived)
