"""The actions that staff and callers can take on a dead letter.

Each action checks the delivery under its lock, so the second of two clicks is refused.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import cache

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from notifier import deliveries
from notifier.codes import FanoutState, Reason, Status
from notifier.deliveries import Delivery, writes
from notifier.delivery_keys import DeliveryKey
from notifier.errors import Conflict, NotFound
from notifier.models import Chunk, DeadLetter, DeliveryEvent, Fanout, Notification, Recipient
from notifier.notifications import audiences, copies, finalizing
from notifier.sending import replaying


@transaction.atomic
def replay(key: DeliveryKey, *, author: str) -> None:
    """Give a dead letter a fresh set of attempts.

    Its claim checks preferences and suppressions again.
    """
    # Support's resend holds the person too, so one of the two always sees the other.
    Recipient.objects.select_for_update(no_key=True).filter(pk=key.recipient).exists()
    singles = finalizing.lock([key.notification])
    delivery = _lock(key)
    if delivery.status not in (Status.FAILED, Status.UNKNOWN) or not _letter(key).exists():
        raise _dealt_with()
    notification = Notification.objects.select_related("type").get(pk=key.notification)
    fanout = Fanout.objects.filter(chunks=delivery.chunk).first()
    resent_at = copies.last_made([notification]).get(notification.pk)
    if refusal := _obstacle(notification, fanout) or _duplicate(delivery, resent_at):
        raise refusal

    fanout_id = fanout.pk if fanout else 0
    replaying.start_again(notification, [delivery], fanout=fanout_id, due_at=timezone.now())
    finalizing.reopen(singles)
    if fanout:
        _reopen(fanout)
    _note(key, Status.PENDING, Reason.REPLAYED, f"Replayed by {author}")


def obstacles(letters: Sequence[DeadLetter]) -> dict[DeliveryKey, Conflict | None]:
    """Return the refusal, if any, that a replay of each dead letter would meet now."""
    keys = {letter.key for letter in letters}
    found = deliveries.find({(key.recipient, key.notification, key.day) for key in keys})
    made = [delivery for own in found.values() for delivery in own if delivery.key in keys]
    notifications = Notification.objects.in_bulk({key.notification for key in keys})
    chunks = Chunk.objects.filter(pk__in={delivery.chunk for delivery in made})
    fanout_ids = dict(chunks.values_list("pk", "fanout"))
    fanouts = Fanout.objects.in_bulk(fanout_ids.values())
    resent = copies.last_made(list(notifications.values()))

    @cache
    def of_send(notification: int, fanout: int) -> Conflict | None:
        return _obstacle(notifications[notification], fanouts.get(fanout))

    gone = Conflict("unknown_delivery", "This delivery is no longer on record.")
    return dict.fromkeys(keys, gone) | {
        delivery.key: of_send(delivery.notification, fanout_ids.get(delivery.chunk, 0))
        or _duplicate(delivery, resent.get(delivery.notification))
        for delivery in made
        if delivery.notification in notifications
    }


@transaction.atomic
def discard(key: DeliveryKey, *, author: str) -> None:
    """Take a dead letter off the list. Its delivery keeps its status."""
    delivery = _lock(key)
    deleted, _ = _letter(key).delete()
    if not deleted:
        raise _dealt_with()
    _note(key, delivery.status, delivery.reason, f"Discarded by {author}")


@transaction.atomic
def settle_unknown(key: DeliveryKey, *, arrived: bool, author: str) -> None:
    """Record what a person has found out. A message that did not arrive can then be replayed."""
    singles = finalizing.lock([key.notification])
    delivery = _lock(key)
    if delivery.status != Status.UNKNOWN:
        known = Status(delivery.status).code
        raise Conflict("not_unknown", f"This delivery is no longer unknown: it is {known}.")
    status, reason = (
        (Status.DELIVERED, Reason.NONE) if arrived else (Status.FAILED, Reason.UNDELIVERED)
    )
    detail = f"Marked as {'arrived' if arrived else 'not arrived'} by {author}"
    writes.resolve(delivery._replace(confirmed=arrived, resend=False), status, reason)
    if not arrived:
        DeadLetter.objects.create(**DeadLetter.columns(key), status=status, detail=detail)
    _note(key, status, reason, detail)
    finalizing.finalize(singles)


def _lock(key: DeliveryKey) -> Delivery:
    if delivery := deliveries.lock(key):
        return delivery
    raise NotFound("unknown_delivery", "This delivery is no longer on record.")


def _letter(key: DeliveryKey) -> QuerySet[DeadLetter]:
    return DeadLetter.objects.filter(**DeadLetter.columns(key))


def _dealt_with() -> Conflict:
    return Conflict("not_a_dead_letter", "This has already been replayed, discarded or settled.")


def _obstacle(notification: Notification, fanout: Fanout | None) -> Conflict | None:
    if notification.cancelled_at or (fanout and fanout.state == FanoutState.CANCELLED):
        return Conflict("cancelled", "This notification was cancelled.")
    if fanout and (reason := audiences.for_fanout(fanout).why_outdated()):
        return Conflict("cancelled", reason)
    if notification.expires_at <= timezone.now() or (
        fanout and fanout.state == FanoutState.EXPIRED
    ):
        return Conflict("expired", "This notification has expired.")
    if notification.data is None:
        return Conflict("secret_erased", "Its secret has been erased. Ask for a new one instead.")
    return None


def _duplicate(delivery: Delivery, resent_at: datetime | None) -> Conflict | None:
    # It would go as an original, so a charge notice would read as a second charge.
    if resent_at and delivery.status == Status.FAILED:
        resent = f"Support resent this on {timezone.localtime(resent_at):%d %b %Y at %H:%M %Z}."
        return Conflict("resent", f"{resent} Discard it, or ask them for another.")
    return None


def _reopen(fanout: Fanout) -> None:
    """Mark a finished fan-out as running again, so that whatever stops it also stops the replay."""
    finished = Fanout.objects.filter(pk=fanout.pk, state=FanoutState.FINISHED)
    finished.update(state=FanoutState.RUNNING, closed_at=None)


def _note(key: DeliveryKey, status: int, reason: int, detail: str) -> None:
    DeliveryEvent.objects.create(
        **DeliveryEvent.columns(key),
        kind=DeliveryEvent.Kind.STAFF,
        status=status,
        reason=reason,
        detail=detail,
    )
