"""Gives deliveries that have ended badly a fresh set of attempts."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from notifier import deliveries, pending
from notifier.deliveries import Delivery, writes
from notifier.delivery_keys import DeliveryKey
from notifier.models import Notification
from notifier.pending import NewPending


def start_again(
    notification: Notification,
    ended: Sequence[Delivery],
    *,
    fanout: int,
    due_at: datetime,
    seconds_apart: float = 0,
) -> int:
    """Add pending rows for ended deliveries, and take them off the dead letters.

    One whose status has changed since it was read is left alone. Returns how many were not.
    """
    restarted = writes.restart(notification, ended)
    pending.add(
        NewPending.retry(
            notification,
            DeliveryKey(recipient, notification.pk, channel, address, notification.day),
            due_at + timedelta(seconds=place * seconds_apart),
            fanout=fanout,
            chunk=chunk,
            earlier_attempts=attempts,
        )
        for place, (recipient, channel, address, chunk, attempts) in enumerate(restarted)
    )
    deliveries.mark_stale(delivery.chunk for delivery in ended)
    return len(restarted)
