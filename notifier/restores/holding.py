"""Holds as unknown what a `hold` type still owed at the backup, since it may have gone after it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from notifier import channels, deliveries, pending
from notifier.codes import AddressState, PendingKind, Reason, Status
from notifier.deliveries import Delivery, partitions, writes
from notifier.delivery_keys import DeliveryKey
from notifier.models import (
    Address,
    DeadLetter,
    DeliveryEvent,
    Notification,
    NotificationType,
    Pending,
)
from notifier.notifications import finalizing, loading
from notifier.notifications.digests import contents

_BATCH_SIZE = 1000
_DETAIL = "It was waiting when the backup was taken, and may have gone before the restore"

# The ids of the addresses that each (recipient, kind of address) has.
_Addresses = defaultdict[tuple[int, int | None], list[int]]


def hold_unsent(now: datetime) -> int:
    """Hold the pending rows of notifications whose time has come, and count the deliveries.

    A row's own due time proves nothing: a resume or a receipt may have brought it forward.
    """
    owed = Notification.objects.filter(
        pk__in=Pending.objects.values("notification_id"),
        type__on_unknown=NotificationType.OnUnknown.HOLD,
        send_at__lte=now,
        cancelled_at=None,
    )
    ids = list(owed.order_by("pk").values_list("pk", flat=True))
    return sum(_hold(ids[at : at + _BATCH_SIZE]) for at in range(0, len(ids), _BATCH_SIZE))


def _hold(ids: list[int]) -> int:
    notifications = loading.load(ids)
    # A digest that stayed open would gather items that nothing sends.
    unclosed = set(notifications)
    while unclosed:
        unclosed = contents.close_or_refresh(notifications[pk] for pk in unclosed)
    singles = finalizing.lock(ids)
    rows = Pending.objects.filter(notification_id__in=ids).exclude(kind=PendingKind.RECEIPT_WAIT)
    by_person: defaultdict[tuple[int, int], list[Pending]] = defaultdict(list)
    for row in rows:
        by_person[row.recipient_id, row.notification_id].append(row)
    made = deliveries.find((r, n, notifications[n].day) for r, n in by_person)
    addresses = _addresses(recipient for recipient, _ in by_person)

    chunks, ended = dict[DeliveryKey, int](), list[int]()
    for person, own in by_person.items():
        doubts = _in_doubt(notifications[person[1]], own, made[person], addresses)
        ended += [row.pk for row in doubts]
        chunks |= {key: row.chunk_id for row, keys in doubts.items() for key in keys}
    for day in {key.day for key in chunks}:
        partitions.create(day)
    held = writes.hold_after_restore(chunks)
    _write_dead_letters(held)
    pending.delete(ended)
    finalizing.finalize(singles)
    deliveries.mark_stale(chunks.values())
    return len(held)


def _in_doubt(
    notification: Notification, rows: list[Pending], made: list[Delivery], addresses: _Addresses
) -> dict[Pending, list[DeliveryKey]]:
    """Return the deliveries that each of one person's rows may have led to.

    A row that is left out can reach no provider, and ends as it would have.
    """
    tried = {row.channel for row in rows} | {delivery.channel for delivery in made}
    untried = [c for c in notification.channels if c not in tried]
    sends = [row for row in rows if row.kind != PendingKind.FALLBACK]
    fallbacks = [row for row in rows if row.kind == PendingKind.FALLBACK]
    # A `hold` type does not fall back from a message that is unknown.
    for group in (sends, fallbacks):
        found = {row: _keys(notification, row, untried, made, addresses) for row in group}
        if doubts := {row: keys for row, keys in found.items() if keys}:
            return doubts
    return {}


def _keys(
    notification: Notification,
    row: Pending,
    untried: list[int],
    made: list[Delivery],
    addresses: _Addresses,
) -> list[DeliveryKey]:
    """Return a row's deliveries, on the first of its channels for which there is an address."""
    for channel in [row.channel, *([] if row.fanout_id else untried)]:
        spec = channels.spec_for(channel)
        # The restore has also undone the inbox's item, so writing it again makes no copy.
        if spec.is_stored:
            break
        own = addresses[row.recipient_id, spec.address_kind]
        calling = [d.address for d in made if (d.channel, d.status) == (channel, Status.SENDING)]
        if chosen := [row.address_id] if row.address_id else own + calling:
            return [
                DeliveryKey(row.recipient_id, notification.pk, channel, address, notification.day)
                for address in chosen
            ]
    return []


def _addresses(recipients: Iterable[int]) -> _Addresses:
    active = Address.objects.filter(recipient__in=set(recipients), state=AddressState.ACTIVE)
    found: _Addresses = defaultdict(list)
    for pk, recipient, kind in active.values_list("pk", "recipient", "kind"):
        found[recipient, kind].append(pk)
    return found


def _write_dead_letters(keys: Sequence[DeliveryKey]) -> None:
    shared = {"status": Status.UNKNOWN, "detail": _DETAIL}
    DeadLetter.objects.bulk_create(
        (DeadLetter(**DeadLetter.columns(key), **shared) for key in keys), ignore_conflicts=True
    )
    DeliveryEvent.objects.bulk_create(
        DeliveryEvent(
            **DeliveryEvent.columns(key),
            kind=DeliveryEvent.Kind.ATTEMPT,
            reason=Reason.RESTORED,
            **shared,
        )
        for key in keys
    )
