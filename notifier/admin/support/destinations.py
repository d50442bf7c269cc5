"""Forecasts where a copy of a notification would go now, and what would stop it.

This only forecasts, so that support is not told of a copy that cannot go. The claim decides.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from notifier import accounts, channels
from notifier.admin.display import when
from notifier.codes import AddressState, Channel
from notifier.errors import Invalid
from notifier.models import NotificationType, Recipient, Suppression
from notifier.people import blocks, choices, hashes, preferences, suppressions
from notifier.validation import values


class Destination(NamedTuple):
    channel: Channel
    # An address, or words such as "their 2 devices".
    name: str
    obstacle: str = ""
    # A fallback, which goes only if the others are not confirmed in time.
    waits: bool = False

    def __str__(self) -> str:
        if self.obstacle:
            return f"{self.channel.label} will not go: {self.obstacle}."
        unless = ", unless the first is confirmed in time" if self.waits else ""
        return f"{self.channel.label} goes to {self.name}{unless}."


def read_address(typed: str, field: str) -> tuple[Channel, str]:
    """Parse a typed mailbox or number, and return its channel and its stored form."""
    try:
        if "@" in typed:
            return Channel.EMAIL, values.email(typed)
        if any(character.isdigit() for character in typed):
            return Channel.SMS, values.phone(typed)
    except ValueError as error:
        raise Invalid(field, str(error)) from None
    raise Invalid(field, "Must be an email address or a phone number.")


def forecast(
    recipient: Recipient, type: NotificationType, by: Sequence[Channel], to: Mapping[Channel, str]
) -> list[Destination]:
    """Return where a copy would go on each channel.

    `to` has addresses that replace the person's own.
    """
    found, given = [], {channels.spec_for(c).address_kind: value for c, value in to.items()}
    for channel in by:
        found.append(
            _on(channel, recipient, type, given.get(channels.spec_for(channel).address_kind))
        )
        if type.channel_mode == NotificationType.ChannelMode.FIRST and not found[-1].obstacle:
            break
    if type.fallback_channel and type.fallback_channel not in by and not to:
        fallback = _on(Channel(type.fallback_channel), recipient, type, is_fallback=True)
        found.append(fallback._replace(waits=not all(first.obstacle for first in found)))
    return found


def _on(
    channel: Channel,
    recipient: Recipient,
    type: NotificationType,
    given: str | None = None,
    *,
    is_fallback: bool = False,
) -> Destination:
    spec = channels.spec_for(channel)
    own = list(recipient.addresses.filter(kind=spec.address_kind or 0, state=AddressState.ACTIVE))
    name, obstacle = f"their {spec.address_noun}", ""
    if blocks.stopping(type).filter(recipient=recipient).exists():
        obstacle = "messages of this kind are blocked for them"
    elif not choices.wants(type, channel, preferences.Stored(recipient).own):
        obstacle = f"they have turned these {spec.plural_noun} off"
    elif spec.address_kind and not (given or own):
        obstacle = f"they have no {spec.address_noun}"
    elif spec.has_devices and len(own) > 1:
        name = f"their {len(own)} {spec.address_noun}s"
    elif spec.address_kind in channels.ONE_PER_PERSON:
        name = given or own[0].value
        obstacle = _why_barred(name, channel, type)
        if is_fallback and not obstacle and not own[0].verified:
            obstacle = f"it is the fallback, and {name} is not verified"
    return Destination(channel, name, obstacle)


def _why_barred(address: str, channel: Channel, type: NotificationType) -> str:
    route = accounts.carrying_to(channel, type.priority, address)
    senders = [Suppression.EVERY_SENDER, *(a.settings.provider.sender for a in route[:1])]
    for row in suppressions.covering([address]).filter(channel=channel):
        if not type.mandatory or row.sender in senders:
            return f"{address} was suppressed on {when(row.created_at)} ({row.get_cause_display()})"
    digest = hashes.of_address(address)
    if blocks.stopping(type).filter(digest=digest).exists():
        return f"messages of this kind are blocked for {address}"
    if choices.is_off(type, channel, preferences.of_addresses([digest])[digest]):
        return f"{address} has unsubscribed from these"
    return ""
