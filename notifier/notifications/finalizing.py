"""Decides what a single notification does next: fall back, try its next channel, or finish.

It looks only at what is stored, so any change may call it, in any order and more than once.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import NamedTuple

from django.utils import timezone

from notifier import channels, deliveries, pending
from notifier.codes import (
    NOT_REACHED,
    UNTIL_CONFIRMED,
    NotificationKind,
    PendingKind,
    Reason,
    Status,
)
from notifier.deliveries import Delivery
from notifier.models import Pending
from notifier.notifications.triggers import outcomes
from notifier.pending import NewPending
from notifier.sql import Statements

SQL = Statements(__file__)

# The person turned out not to have this channel.
_WITHOUT_CHANNEL = {
    Reason.NO_ADDRESS,
    Reason.ADDRESS_REMOVED,
    Reason.OPTED_OUT,
    Reason.BLOCKED,
    Reason.SUPPRESSED,
    Reason.DEAD_ADDRESS,
    Reason.NO_PROVIDER,
    Reason.NOT_ON_CHANNEL,
}


class Locked(NamedTuple):
    id: int
    recipient: int
    day: date
    channels: list[int]
    priority: int
    finished: bool
    caller: int | None
    type: int
    kind: int
    # Its type never sends twice, so its fallback waits until the first channel has stopped trying.
    holds: bool


class _PendingRow(NamedTuple):
    id: int
    channel: int
    due_at: datetime
    kind: int
    leased: bool
    reason: int

    @property
    def waits_for_confirmation(self) -> bool:
        return self.kind in UNTIL_CONFIRMED and not self.leased


def lock(notifications: Iterable[int]) -> list[Locked]:
    """Lock the single notifications among these. Call it before changing their deliveries."""
    ids = sorted(set(notifications))
    return [Locked(*row) for row in SQL.rows("lock", ids=ids)] if ids else []


def finalize(singles: Sequence[Locked]) -> None:
    """Fall back, try the next channel or finish, for each of these locked notifications."""
    unfinished = [single for single in singles if not single.finished]
    if not unfinished:
        return
    found = deliveries.find((single.recipient, single.id, single.day) for single in unfinished)
    rows = defaultdict(list)
    for notification, *row in SQL.rows("pending", ids=[single.id for single in unfinished]):
        rows[notification].append(_PendingRow(*row))
    made = {single.id: found[single.recipient, single.id] for single in unfinished}
    confirmed = (pk for pk in made if any(delivery.confirmed for delivery in made[pk]))
    dropped = pending.delete_waiting(
        [row.id for pk in confirmed for row in rows[pk] if row.waits_for_confirmation]
    )
    finished = [
        single
        for single in unfinished
        if not _goes_on(
            single, made[single.id], [r for r in rows[single.id] if r.id not in dropped]
        )
    ]
    finish(_with_items(finished))
    triggered = [single.id for single in finished if single.kind == NotificationKind.TRIGGERED]
    outcomes.finish({pk: made[pk] for pk in triggered})


def finish(ids: list[int]) -> None:
    """Mark notifications as finished, erase their secrets, and queue their callbacks."""
    if ids:
        SQL.run("finish", ids=ids)


def reopen(singles: Sequence[Locked]) -> None:
    SQL.run("reopen", ids=_with_items(singles))


def _with_items(singles: Sequence[Locked]) -> list[int]:
    """Return these notifications' ids and, for digests, those of the items that they carry."""
    ids = [single.id for single in singles]
    if digests := [
        single.id for single in singles if single.kind == NotificationKind.CLOSED_DIGEST
    ]:
        ids += SQL.column("carried_items", digests=digests)
    return ids


def _goes_on(single: Locked, made: list[Delivery], rows: list[_PendingRow]) -> bool:
    fallback = next((row for row in rows if row.waits_for_confirmation), None)
    others = [row for row in rows if row is not fallback]
    if others or any(delivery.status == Status.SENDING for delivery in made):
        if fallback and not single.holds and _is_stuck_in_an_outage(made, others):
            _bring_forward(fallback)
        return True
    if not all(delivery.status in NOT_REACHED for delivery in made):
        return fallback is not None
    if _try_next_channel(single, made):
        return True
    if fallback:
        _bring_forward(fallback)
    return fallback is not None


def _is_stuck_in_an_outage(made: list[Delivery], rows: list[_PendingRow]) -> bool:
    """Return whether nothing has gone, and all that is left waits for accounts that are down."""
    return all(row.reason == Reason.PROVIDER_DOWN and not row.leased for row in rows) and all(
        d.status == Status.PENDING or d.status in NOT_REACHED for d in made
    )


def _bring_forward(fallback: _PendingRow) -> None:
    # One that has a reason was put off by its own worker, which would only put it off again.
    if not fallback.reason and fallback.due_at > timezone.now():
        pending.expedite(Pending.objects.filter(pk=fallback.id))


def _try_next_channel(single: Locked, made: list[Delivery]) -> bool:
    """Queue the next channel if the person lacks those tried.

    Only the mode `first` leaves any untried.
    """
    tried = {delivery.channel for delivery in made}
    channel = next((channel for channel in single.channels if channel not in tried), None)
    if channel is None or not made or any(d.reason not in _WITHOUT_CHANNEL for d in made):
        return False
    stream, now = pending.stream_of(single.caller, single.type), timezone.now()
    # The request may have given this address, and then the person's own must not be used.
    kind = channels.spec_for(channel).address_kind
    address = max(
        (d.address for d in made if channels.spec_for(d.channel).address_kind == kind), default=0
    )
    row = NewPending(
        PendingKind.SEND,
        single.id,
        single.recipient,
        channel,
        single.priority,
        stream,
        now,
        address,
    )
    pending.add([row])
    return True
