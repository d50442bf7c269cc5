"""Cancels, withdraws and pauses. The claim reads these flags, so they hold from the next send."""

import logging

from django.db import transaction
from django.db.models.functions import Now

from notifier import pending
from notifier.codes import Channel, FanoutState, NotificationKind, Reason
from notifier.inbox import items
from notifier.models import DigestItem, Notification, NotificationType, Pending
from notifier.notifications.digests import contents
from notifier.templating import restore_hold

logger = logging.getLogger(__name__)


@transaction.atomic
def cancel(notification: Notification) -> None:
    """Cancel whatever has not gone out."""
    if notification.kind == NotificationKind.DIGEST_ITEM:
        contents.cancel_item(notification)
        return
    unfinished = Notification.objects.filter(
        pk=notification.pk, cancelled_at=None, finished_at=None
    )
    if unfinished.update(cancelled_at=Now()):
        pending.expedite(Pending.objects.filter(notification_id=notification.pk))
        notification.fanouts.filter(state=FanoutState.RUNNING).update(state=FanoutState.CANCELLED)


def can_be_withdrawn(notification: Notification) -> bool:
    return Channel.INBOX in notification.channels and not hasattr(notification, "withdrawal")


@transaction.atomic
def withdraw(notification: Notification) -> None:
    """Cancel a notification, and take it out of inboxes. A digest goes with its last item."""
    cancel(notification)
    # The lock keeps an erasure from deleting it first.
    if not Notification.objects.select_for_update(no_key=True).filter(pk=notification.pk).exists():
        return
    items.withdraw(notification)
    carried = DigestItem.objects.filter(left_out=Reason.NONE)
    link = carried.filter(notification=notification).first()
    if link and not carried.filter(digest=link.digest_id, notification__withdrawal=None).exists():
        items.withdraw(link.digest)


@transaction.atomic
def set_paused(notification: Notification, paused: bool) -> None:
    Notification.objects.filter(pk=notification.pk).update(paused=paused)
    if not paused:
        pending.expedite(Pending.objects.filter(notification_id=notification.pk, parked=True))


@transaction.atomic
def set_type_paused(type: NotificationType, paused: bool, *, author: str = "") -> None:
    if paused:
        restore_hold.keep_paused(type)
    else:
        restore_hold.check_can_resume(type)
    changed = NotificationType.objects.filter(pk=type.pk, paused=not paused).update(paused=paused)
    if changed and author:
        logger.info("%s %s the type %s", author, "paused" if paused else "resumed", type.key)
    if not paused:
        # Rows of other pauses are simply parked again.
        pending.expedite(Pending.objects.filter(parked=True))


@transaction.atomic
def release_marketing(*, author: str) -> None:
    """Resume the types that restores have paused. Campaigns keep their own pauses."""
    for type in restore_hold.end():
        set_type_paused(type, False, author=author)
