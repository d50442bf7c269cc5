"""The work list: one pending row for each send, retry or fallback that is still owed.

Intake writes a notification's first rows in the statement that stores it. Every later row is
added here.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple, Self

import orjson
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from notifier.delivery_keys import DeliveryKey
from notifier.models import Notification, Pending
from notifier.runtime import waking
from notifier.runtime.pools import queue_for
from notifier.sql import Statements

SQL = Statements(__file__)


class Work(NamedTuple):
    notification: int
    recipient: int
    channel: int
    priority: int
    stream: int
    due_at: datetime
    # 0 stands for whichever addresses the person has then.
    address: int = 0
    fanout: int = 0
    chunk: int = 0
    earlier_attempts: int = 0

    @classmethod
    def again(cls, notification: Notification, key: DeliveryKey, due_at: datetime) -> Self:
        """Another try at a delivery. It is due by its expiry, when it can at least be ended."""
        return cls(
            key.notification,
            key.recipient,
            key.channel,
            notification.type.priority,
            stream_of(notification.caller_id, notification.type_id),
            min(due_at, notification.expires_at),
            key.address,
        )


class PutBack(NamedTuple):
    """A leased row that has something left to do."""

    id: int
    lease: int
    address: int
    due_at: datetime


def stream_of(caller: int | None, type: int) -> int:
    """Rows take turns by caller and type. A fan-out has no caller."""
    return (caller or 0) << 16 | type


def add(work: Iterable[Work]) -> None:
    """Stores rows, and wakes the workers of those that are due."""
    rows = Pending.objects.bulk_create(
        Pending(
            notification_id=item.notification,
            recipient_id=item.recipient,
            channel=item.channel,
            address_id=item.address,
            fanout_id=item.fanout,
            chunk_id=item.chunk,
            queue=queue_for(item.priority, item.channel),
            stream=item.stream,
            due_at=item.due_at,
            earlier_attempts=item.earlier_attempts,
        )
        for item in work
    )
    now = timezone.now()
    waking.wake(row.queue for row in rows if row.due_at <= now)


def hurry(rows: QuerySet[Pending]) -> None:
    """Makes waiting rows due now. Their claim then sends them, or records why it does not."""
    waiting = rows.filter(lease_id=None)
    waking.wake(waiting.values_list("queue", flat=True).distinct())
    waiting.update(due_at=Now(), parked=False)


def remove(ids: list[int], leases: Iterable[int]) -> None:
    """Deletes finished rows, unless recovery has taken them from these leases."""
    if ids:
        SQL.run("delete_pending", ids=ids, leases=list(set(leases)))


def put_back(rows: list[PutBack]) -> None:
    if rows:
        released = SQL.rows("put_back", rows=orjson.dumps([r._asdict() for r in rows]).decode())
        waking.wake(queue for queue, is_due in released if is_due)
