"""Closes digests, and keeps cancelled and expired items out of them.

A digest's contents can change until one of its messages may have arrived. It expires with the
first of its items, so the claim lets nothing out late.
"""

from collections.abc import Iterable
from datetime import timedelta

from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from notifier import deliveries, pending
from notifier.codes import NOT_REACHED, NotificationKind, Reason, Status
from notifier.deliveries import Delivery
from notifier.models import DigestItem, Notification, Pending
from notifier.notifications import finalizing
from notifier.notifications.digests.rules import MAX_ITEMS_BYTES
from notifier.notifications.finalizing import Locked
from notifier.sql import Statements

SQL = Statements(__file__)

# An item that expired between a worker's look and its claim would take the others with it.
_EXPIRY_MARGIN = timedelta(seconds=5)
# Closing a digest reads each of its items and finishing it writes each, while the batch waits.
ITEMS_IN_A_BATCH = 4000
_DIGESTS = (NotificationKind.OPEN_DIGEST, NotificationKind.CLOSED_DIGEST)


def close_or_refresh(notifications: Iterable[Notification]) -> set[int]:
    """Close or refresh the digests among a batch's notifications, both as stored and as loaded.

    Return the ids of those that must wait for another batch, since this one has enough items.
    """
    digests = {n.pk: n for n in notifications if n.kind in _DIGESTS}
    reached = (
        SQL.column("first_items", digests=sorted(digests), limit=ITEMS_IN_A_BATCH)
        if digests
        else []
    )
    postponed = {pk for pk in digests if len(reached) == ITEMS_IN_A_BATCH and pk > reached[-1]}
    _close_or_refresh([digest for pk, digest in digests.items() if pk not in postponed])
    return postponed


def _close_or_refresh(notifications: list[Notification]) -> None:
    soon = timezone.now() + _EXPIRY_MARGIN
    stale = {
        n.pk: n
        for n in notifications
        if n.kind == NotificationKind.OPEN_DIGEST
        or (n.kind == NotificationKind.CLOSED_DIGEST and n.expires_at <= soon)
    }
    if not stale:
        return
    with transaction.atomic():
        # The worker of another channel may have come first.
        digests = _changeable(finalizing.lock(stale))
        expired = SQL.rows("leave_out_expired", digests=[d.id for d in digests], soon=soon)
        finalizing.finish([item for item, _ in expired])
        closing = {digest.id for digest in digests if digest.kind == NotificationKind.OPEN_DIGEST}
        _rebuild(closing | {digest for _, digest in expired})
    changing = ("kind", "data", "revision", "expires_at", "cancelled_at")
    for row in Notification.objects.filter(pk__in=stale).values("id", *changing):
        vars(stale[row["id"]]).update(row)


@transaction.atomic
def cancel_item(item: Notification) -> None:
    """Take an item out of its digest, unless that is on its way.

    Taking the last one cancels the digest.
    """
    link = DigestItem.objects.filter(notification=item, left_out=Reason.NONE)
    for digest in _changeable(finalizing.lock(link.values_list("digest", flat=True))):
        rows = Pending.objects.filter(notification_id=digest.id)
        is_closed = digest.kind == NotificationKind.CLOSED_DIGEST
        # A worker that holds a row has read the items. Once the rows are locked, none can take one.
        if is_closed and any(list(rows.select_for_update().values_list("lease_id", flat=True))):
            return
        # Another request may have cancelled it while this one waited for the lock.
        if not link.update(left_out=Reason.CANCELLED):
            return
        Notification.objects.filter(pk=item.pk).update(cancelled_at=Now())
        finalizing.finish([item.pk])
        is_empty = not DigestItem.objects.filter(digest=digest.id, left_out=Reason.NONE).exists()
        if is_closed or is_empty:
            _rebuild([digest.id])
        if is_empty:
            pending.expedite(rows)


def _changeable(digests: list[Locked]) -> list[Locked]:
    unfinished = [digest for digest in digests if not digest.finished]
    closed = [digest for digest in unfinished if digest.kind == NotificationKind.CLOSED_DIGEST]
    made = deliveries.find((digest.recipient, digest.id, digest.day) for digest in closed)
    return [d for d in unfinished if not any(map(_may_have_arrived, made[d.recipient, d.id]))]


def _may_have_arrived(delivery: Delivery) -> bool:
    # A delivery is marked for resending when the outcome of an earlier attempt is unknown.
    return delivery.resend or delivery.status not in (Status.PENDING, *NOT_REACHED)


def _rebuild(digests: Iterable[int]) -> None:
    """Close these digests, and compute their data and expiry from the items that they have now."""
    if ids := sorted(digests):
        SQL.run("fill", digests=ids, max_bytes=MAX_ITEMS_BYTES)
