"""Writes the pending table, which has one row for each send, retry or fallback that is still owed.

No other module changes that table. A worker leases due rows, and then deletes or requeues each.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from math import ceil
from typing import NamedTuple, Self

import orjson
from django.db.models import F, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from notifier.codes import Channel, PendingKind
from notifier.delivery_keys import DeliveryKey
from notifier.models import Notification, Pending
from notifier.runtime import waking
from notifier.runtime.pools import queue_for
from notifier.sql import Statements

SQL = Statements(__file__)

# Intake puts this into the statement that stores a notification, which so needs no transaction.
INSERT_FIRST_ROWS = SQL.text["insert_first_rows"]

# A row that was being prepared when its worker died waits, so that its batch goes without it.
_WAIT_AFTER_CRASH = timedelta(seconds=3)


class NewPending(NamedTuple):
    kind: PendingKind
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
    def retry(
        cls,
        notification: Notification,
        key: DeliveryKey,
        due_at: datetime,
        *,
        fanout: int,
        chunk: int,
        earlier_attempts: int,
    ) -> Self:
        """Build a delivery's retry. It is due by the expiry at the latest, so that it can end."""
        return cls(
            PendingKind.RETRY,
            key.notification,
            key.recipient,
            key.channel,
            notification.type.priority,
            stream_of(notification.caller_id, notification.type_id),
            min(due_at, notification.expires_at),
            key.address,
            fanout,
            chunk,
            earlier_attempts,
        )


class Leased(NamedTuple):
    """A pending row that a worker holds."""

    id: int
    lease: int
    notification: int
    recipient: int
    address: int
    fanout: int
    chunk: int
    kind: int
    earlier_attempts: int
    lapsed: bool
    crashes: int


class Requeue(NamedTuple):
    """A leased row that has something left to do, and when."""

    id: int
    lease: int
    address: int
    due_at: datetime
    reason: int = 0


def stream_of(caller: int | None, type: int) -> int:
    """Return the number of the stream that a caller's rows of one type share."""
    return (caller or 0) << 16 | type


def add(new: Iterable[NewPending]) -> None:
    """Insert rows, and wake the workers of those that are due."""
    rows = Pending.objects.bulk_create(
        Pending(
            kind=row.kind,
            notification_id=row.notification,
            recipient_id=row.recipient,
            channel=row.channel,
            address_id=row.address,
            fanout_id=row.fanout,
            chunk_id=row.chunk,
            queue=queue_for(row.priority, row.channel),
            stream=row.stream,
            due_at=row.due_at,
            earlier_attempts=row.earlier_attempts,
        )
        for row in new
    )
    now = timezone.now()
    waking.wake(row.queue for row in rows if row.due_at <= now)


def set_address(notification: int, channels: list[Channel], address: int) -> None:
    """Send a new notification to this address, instead of the person's own."""
    rows = Pending.objects.filter(notification_id=notification, channel__in=channels)
    rows.update(address_id=address)


def lease(queue: str, oldest: Mapping[int, datetime], limit: int, seconds: float) -> list[Leased]:
    """Lease up to `limit` due rows, taking one from each stream in turn.

    `oldest` has each stream's earliest due time. The order of the result decides who goes first
    when an account is at its rate limit.
    """
    rows = SQL.rows(
        "take",
        queue=queue,
        streams=list(oldest),
        since=list(oldest.values()),
        # One stream may fill the batch if the others have little, but many need not each be read.
        each=min(limit, ceil(10 * limit / len(oldest))),
        limit=limit,
        seconds=seconds,
    )
    return [Leased(*row) for row in rows]


def lock_waiting(notifications: list[int]) -> list[tuple[int, int, bool]]:
    """Lock these notifications' rows that nobody holds, without waiting for the others.

    Return every row's notification and id, and whether it is now locked.
    """
    return SQL.rows("lock_waiting", notifications=notifications)


def park(lease: int, notifications: list[int]) -> None:
    """Set the leased rows of paused notifications aside, until they resume or expire."""
    SQL.run("park", lease=lease, notifications=notifications)


def requeue(rows: list[Requeue]) -> None:
    """Give leased rows back, and wake the workers of those that are due."""
    if rows:
        released = SQL.rows("requeue", rows=orjson.dumps([r._asdict() for r in rows]).decode())
        waking.wake(queue for queue, is_due in released if is_due)


def release_lapsed(lease: int, crashed_on: int | None) -> None:
    """Give back the rows of a lapsed lease. `crashed_on` is the one that was being prepared."""
    rows = Pending.objects.filter(lease_id=lease)
    waking.wake(rows.values_list("queue", flat=True).distinct())
    if crashed_on:
        rows.filter(pk=crashed_on).update(
            crashes=F("crashes") + 1, due_at=Now() + _WAIT_AFTER_CRASH
        )
    rows.update(lease_id=None, lapsed=True)


def expedite(rows: QuerySet[Pending]) -> None:
    """Make waiting rows due now. Their claim then sends them, or records why it does not."""
    waiting = rows.filter(lease_id=None)
    waking.wake(waiting.values_list("queue", flat=True).distinct())
    waiting.update(due_at=Now(), parked=False)


def expedite_stopped() -> None:
    """Make the retries of stopped fan-outs due now, so that those fan-outs can close."""
    waking.wake(SQL.column("expedite_stopped"))


def expedite_due_before(moment: datetime) -> None:
    """Make the rows that fall due before this moment due now."""
    SQL.run("expedite_due_before", before=moment)


def delete_leased(ids: list[int], leases: Iterable[int]) -> None:
    """Delete finished rows, unless recovery has taken them from these leases."""
    if ids:
        SQL.run("delete_leased", ids=ids, leases=list(set(leases)))


def delete_waiting(ids: list[int]) -> set[int]:
    """Delete those of these rows that no worker holds, and return their ids."""
    return set(SQL.column("delete_waiting", ids=ids)) if ids else set()


def delete_retry(key: DeliveryKey, lease: int | None = None) -> None:
    """Delete a delivery's row that waits or, given a lease, that is held under it."""
    Pending.objects.filter(
        notification_id=key.notification,
        recipient_id=key.recipient,
        channel=key.channel,
        address_id=key.address,
        lease_id=lease,
    ).delete()


def delete(ids: list[int]) -> None:
    """Delete rows, whoever holds them."""
    Pending.objects.filter(pk__in=ids).delete()


def delete_for_notifications(ids: list[int]) -> None:
    Pending.objects.filter(notification_id__in=ids).delete()
