"""Sends one person's notification again, as a new notification that is marked as a copy."""

from django.db import transaction

from notifier.codes import AddressState, Channel
from notifier.delivery_keys import public_id
from notifier.errors import Conflict, Refusal
from notifier.models import Caller, Notification
from notifier.notifications import attachments, history, intake
from notifier.notifications.history import Record
from notifier.people import recipients

# A caller of its own, so that no service gets callbacks for what it never asked for.
CALLER = "Resends by support"


def obstacle(record: Record) -> str | None:
    notification = record.notification
    if notification.recipient_id is None:
        return "A reminder or a campaign cannot be sent again to one person."
    if "testOfCampaignId" in (notification.origin or {}):
        return "A campaign's test is sent from the campaign's page."
    if record.is_secret:
        return "A secret is not kept. They need to ask for a new one."
    if notification.data is None:
        return "Its content is no longer on record."
    if notification.cancelled_at:
        return "Its caller cancelled it."
    if not record.final:
        return "It is still under way."
    return None


def record_of(notification: Notification) -> Record:
    if notification.recipient_id is None:
        raise Conflict("not_resendable", "This was sent to an audience, not to one person.")
    return history.get(public_id(notification.pk, notification.recipient_id))


def times_resent(notification: Notification) -> int:
    original = public_id(notification.pk, notification.recipient_id or 0)
    own = Notification.objects.filter(recipient=notification.recipient_id or 0)
    return own.filter(origin__resendOf=original).count()


@transaction.atomic
def resend(notification: Notification, *, seen: int) -> bool:
    """False if that copy exists already.

    `seen` is `times_resent` as the page showed it. It makes the idempotency key, so a double
    click sends one copy, and so do two people who work on the same ticket.
    """
    record = record_of(notification)
    if reason := obstacle(record):
        raise Conflict("not_resendable", reason)
    used = [line.delivery.address for line in record.lines if line.delivery]
    one_off = record.recipient.addresses.filter(pk__in=used, state=AddressState.ONE_OFF)
    request = intake.Request(
        user_id=record.recipient.user_id,
        type=notification.type.key,
        idempotency_key=f"resend-{seen + 1}-of-{record.public_id}",
        data=notification.data or {},
        channels=[Channel(channel) for channel in notification.channels],
        to={Channel(address.channel): address.value for address in one_off},
        locale=notification.locale,
        attachments=attachments.of(notification),
        origin={"resendOf": record.public_id},
    )
    # Held, so that of two clicks at once only one is told that it sent the copy.
    recipients.hold(record.recipient)
    before = times_resent(notification)
    [answer] = intake.accept(Caller.objects.get_or_create(name=CALLER)[0], [request])
    if isinstance(answer, Refusal):
        raise answer
    return times_resent(notification) > before
