"""The copies that support has made of a notification. Each names the original in `resendOf`."""

from datetime import datetime

from django.db.models import QuerySet

from notifier.delivery_keys import public_id
from notifier.models import Notification


def original_id(notification: Notification) -> str:
    """Return the public id of the original, which is the notification's own unless it is a copy."""
    own = public_id(notification.pk, notification.recipient_id or 0)
    return (notification.origin or {}).get("resendOf", own)


def count(notification: Notification) -> int:
    """Count all the copies of the notification's original."""
    return _copies(notification).count()


def last_made_at(notification: Notification) -> datetime | None:
    """Return when the newest copy that is later than this notification was made."""
    later = (
        _copies(notification).filter(pk__gt=notification.pk).values_list("created_at", flat=True)
    )
    return max(later, default=None)


def _copies(notification: Notification) -> QuerySet[Notification]:
    return Notification.objects.filter(
        recipient=notification.recipient_id or 0, origin__resendOf=original_id(notification)
    )
