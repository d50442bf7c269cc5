"""Sends one person's notification again, as a new notification that is marked as a copy."""

from hashlib import sha256

from django.db import transaction

from notifier import channels
from notifier.admin.support import destinations
from notifier.admin.support.destinations import Destination
from notifier.codes import AddressState, Channel, NotificationKind
from notifier.delivery_keys import public_id
from notifier.errors import Conflict, Invalid, Refusal
from notifier.models import Caller, Notification
from notifier.notifications import attachments, copies, history, intake
from notifier.notifications.history import Record
from notifier.notifications.plans import Request
from notifier.people import recipients

# A caller of its own, so that no service gets callbacks for what it never asked for.
CALLER = "Resends by support"


def obstacle(record: Record) -> str | None:
    notification = record.notification
    if notification.kind == NotificationKind.AUDIENCE:
        return "A reminder, a campaign or a broadcast cannot be sent again to one person."
    if notification.kind == NotificationKind.TEST:
        return "A campaign's test is sent from the campaign's page."
    if notification.kind == NotificationKind.DIGEST_ITEM:
        return "A digest item is sent again with its whole digest."
    if record.is_secret:
        return "A secret is not kept. They need to ask for a new one."
    if notification.data is None:
        return "Its content is no longer on record."
    if notification.cancelled_at:
        return "It was cancelled."
    if not record.final:
        return "It is still under way."
    return None


def record_of(notification: Notification) -> Record:
    if notification.recipient_id is None:
        raise Conflict("not_resendable", "This was sent to an audience, not to one person.")
    return history.get(public_id(notification.pk, notification.recipient_id))


def redirectable(notification: Notification) -> list[Channel]:
    """Return the channels on which a copy can be given another address."""
    used = (*notification.channels, notification.type.fallback_channel)
    return [
        s.channel
        for s in channels.ALL
        if s.address_kind in channels.ONE_PER_PERSON and s.channel in used
    ]


def destinations_of(record: Record, other: str = "") -> list[Destination]:
    return destinations.forecast(record.recipient, record.notification.type, *_route(record, other))


@transaction.atomic
def resend(notification: Notification, *, seen: int, other: str = "") -> bool:
    """Send a copy, and return False if that copy exists already.

    With `other`, it goes to that address alone.

    `seen` is `copies.count` as the page showed it. It makes the idempotency key, so a double
    click sends one copy, and so do two people who work on the same ticket.
    """
    record = record_of(notification)
    if reason := obstacle(record):
        raise Conflict("not_resendable", reason)
    # Held, so that of two clicks at once only one is told that it sent the copy.
    recipients.lock(record.recipient)
    planned = destinations_of(record, other)
    if all(destination.obstacle for destination in planned):
        raise Conflict("not_resendable", f"No copy was sent. {' '.join(map(str, planned))}")
    by, to = _route(record, other)
    original = copies.original_id(notification)
    # A copy to another address is no duplicate.
    where = f"-{sha256(repr((by, to)).encode()).hexdigest()[:8]}" if to else ""
    request = Request(
        user_id=record.recipient.user_id,
        type=notification.type.key,
        idempotency_key=f"resend-{seen + 1}-of-{original}{where}",
        data=notification.data or {},
        channels=by,
        to=to,
        locale=notification.locale,
        attachments=()
        if other and attachments.CHANNEL not in by
        else attachments.load(notification),
        kind=NotificationKind.RESEND,
        origin={"resendOf": original},
    )
    before = copies.count(notification)
    [answer] = intake.accept(Caller.objects.get_or_create(name=CALLER)[0], [request])
    if isinstance(answer, Refusal) and answer.code == "missing_variable":
        cause = "The type's wording has changed, and this message's data no longer fits it"
        raise Conflict("not_resendable", f"No copy was sent. {cause}: {answer.detail}")
    if isinstance(answer, Refusal):
        raise answer
    return copies.count(notification) > before


def _route(record: Record, other: str) -> tuple[list[Channel], dict[Channel, str]]:
    """Return a copy's channels, and the addresses that replace the person's own."""
    if other:
        channel, address = destinations.read_address(other, "to")
        kind = channels.spec_for(channel).address_kind
        used = redirectable(record.notification)
        if not (by := [c for c in used if channels.spec_for(c).address_kind == kind]):
            raise Invalid(
                "to", f"This message does not go by {channels.spec_for(channel).public_name}."
            )
        # A number may never have opted in to WhatsApp, so a text comes first.
        return by[:1], {channel: address}
    used_ids = [line.delivery.address for line in record.lines if line.delivery]
    one_off = record.recipient.addresses.filter(pk__in=used_ids, state=AddressState.ONE_OFF)
    return (
        [Channel(channel) for channel in record.notification.channels],
        {address.default_channel: address.value for address in one_off.order_by("kind")},
    )
