"""Decides what a single notification does next: fall back, try its next channel, or finish.

It looks only at what is stored, so any change may call it, in any order and more than once.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import NamedTuple

from django.db.models.functions import Now
from django.utils import timezone

from notifier import deliveries, waking
from notifier.codes import NOT_REACHED, Reason, Status
from notifier.deliveries import Delivery
from notifier.models import Pending
from notifier.pools import queue_for
from notifier.sql import Statements

SQL = Statements("settling")

# The person turned out not to have this channel.
_WITHOUT_CHANNEL = {
    Reason.NO_ADDRESS,
    Reason.ADDRESS_REMOVED,
    Reason.OPTED_OUT,
    Reason.SUPPRESSED,
    Reason.DEAD_ADDRESS,
    Reason.NO_PROVIDER,
}


class Single(NamedTuple):
    id: int
    recipient: int
    day: date
    channels: list[int]
    priority: int
    finished: bool


class _Row(NamedTuple):
    id: int
    channel: int
    queue: str
    due_at: datetime
    fallback: bool
    leased: bool


def lock(notifications: Iterable[int]) -> list[Single]:
    """Locks those that are for one person. Call it before changing their deliveries."""
    ids = sorted(set(notifications))
    return [Single(*row) for row in SQL.rows("lock", ids=ids)] if ids else []


def settle(singles: Sequence[Single]) -> None:
    unfinished = [single for single in singles if not single.finished]
    if not unfinished:
        return
    found = deliveries.find((single.recipient, single.id, single.day) for single in unfinished)
    rows = defaultdict(list)
    for notification, *row in SQL.rows("pending", ids=[single.id for single in unfinished]):
        rows[notification].append(_Row(*row))
    made = {single.id: found[single.recipient, single.id] for single in unfinished}
    dropped = _drop_fallbacks(
        row for pk, its in made.items() if any(d.confirmed for d in its) for row in rows[pk]
    )
    finished = [
        single.id
        for single in unfinished
        if not _goes_on(
            single, made[single.id], [r for r in rows[single.id] if r.id not in dropped]
        )
    ]
    if finished:
        SQL.run("finish", ids=finished)


def reopen(singles: Sequence[Single]) -> None:
    SQL.run("reopen", ids=[single.id for single in singles])


def _drop_fallbacks(rows: Iterable[_Row]) -> set[int]:
    """Returns those that it dropped: a worker may have taken one since it was read."""
    ids = [row.id for row in rows if row.fallback and not row.leased]
    return set(SQL.column("drop_unleased", ids=ids)) if ids else set()


def _goes_on(single: Single, made: list[Delivery], rows: list[_Row]) -> bool:
    fallback = next((row for row in rows if row.fallback and not row.leased), None)
    others = [row for row in rows if row is not fallback]
    if others or any(delivery.status == Status.SENDING for delivery in made):
        return True
    if not all(delivery.status in NOT_REACHED for delivery in made):
        return fallback is not None
    if _try_next_channel(single, made):
        return True
    if fallback and fallback.due_at > timezone.now():
        Pending.objects.filter(pk=fallback.id).update(due_at=Now())
        waking.wake([fallback.queue])
    return fallback is not None


def _try_next_channel(single: Single, made: list[Delivery]) -> bool:
    """Only a type whose mode is `first` has channels left untried."""
    tried = {delivery.channel for delivery in made}
    channel = next((channel for channel in single.channels if channel not in tried), None)
    if channel is None or not made or any(d.reason not in _WITHOUT_CHANNEL for d in made):
        return False
    queue = queue_for(single.priority, channel)
    Pending.objects.create(
        notification_id=single.id,
        recipient_id=single.recipient,
        channel=channel,
        queue=queue,
        due_at=Now(),
    )
    waking.wake([queue])
    return True
