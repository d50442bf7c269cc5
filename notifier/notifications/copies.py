"""The copies that support has made of a notification. Each names the original in `resendOf`."""

from collections.abc import Sequence
from datetime import datetime

from notifier.codes import NotificationKind
from notifier.delivery_keys import public_id
from notifier.models import Notification


def original_id(notification: Notification) -> str:
    """Return the public id of the original, which is the notification's own unless it is a copy."""
    own = public_id(notification.pk, notification.recipient_id or 0)
    return (notification.origin or {}).get("resendOf", own)


def count(notification: Notification) -> int:
    """Count all the copies of the notification's original."""
    return Notification.objects.filter(
        recipient=notification.recipient_id or 0, origin__resendOf=original_id(notification)
    ).count()


def last_made(notifications: Sequence[Notification]) -> dict[int, datetime]:
    """Return when the newest copy was made, by the id of each notification with a later copy."""
    made = Notification.objects.filter(
        recipient__in={each.recipient_id for each in notifications} - {None},
        kind=NotificationKind.RESEND,
    )
    newest = {original_id(copy): copy for copy in sorted(made, key=lambda copy: copy.pk)}
    return {
        each.pk: copy.created_at
        for each in notifications
        if (copy := newest.get(original_id(each))) and copy.pk > each.pk
    }
