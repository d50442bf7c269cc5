"""The copies that support has made of a notification. Each names its original in `resendOf`."""

from datetime import datetime

from notifier.delivery_keys import public_id
from notifier.models import Notification


def original_of(notification: Notification) -> str:
    """The public id of what it is a copy of, or else its own."""
    return _original(notification, _copied_from(notification))


def count(notification: Notification) -> int:
    """All the copies of its original, whichever of them each was made from."""
    copied = _copied_from(notification)
    original = _original(notification, copied)
    return sum(_first(copy, copied) == original for copy in copied)


def last_made_at(notification: Notification) -> datetime | None:
    """When the newest copy that came after it was made."""
    copied = _copied_from(notification)
    original = _original(notification, copied)
    later = Notification.objects.filter(
        recipient=notification.recipient_id or 0, pk__gt=notification.pk
    )
    for copy in later.filter(origin__has_key="resendOf").order_by("-pk"):
        if _original(copy, copied) == original:
            return copy.created_at
    return None


def _copied_from(notification: Notification) -> dict[str, str]:
    """For each copy that its person has had, the id of what was copied."""
    person = notification.recipient_id or 0
    copies = Notification.objects.filter(recipient=person, origin__has_key="resendOf")
    return {public_id(pk, person): of for pk, of in copies.values_list("pk", "origin__resendOf")}


def _original(notification: Notification, copied: dict[str, str]) -> str:
    return _first(public_id(notification.pk, notification.recipient_id or 0), copied)


def _first(notification_id: str, copied: dict[str, str]) -> str:
    # Version 1.0 let a copy name another copy.
    while notification_id in copied:
        notification_id = copied[notification_id]
    return notification_id
