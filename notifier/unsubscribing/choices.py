"""What the page offers a person, and what their answers change."""

from collections.abc import Collection
from typing import NamedTuple

from django.db import transaction

from notifier import channels
from notifier.codes import Channel
from notifier.models import NotificationType, Recipient
from notifier.people import preferences
from notifier.wording import locales


class Switch(NamedTuple):
    type: NotificationType
    channel: Channel
    enabled: bool
    label: str

    @property
    def id(self) -> str:
        return f"{self.channel.code}:{self.type.key}"

    @property
    def channel_name(self) -> str:
        return str(channels.of(self.channel).public_name)


def title(type: NotificationType, locale: str) -> str:
    """Its label in the nearest locale, or else its key in words."""
    labels = type.options_or_defaults.labels
    label = labels.get(locales.nearest(locale, tuple(labels)) or locales.DEFAULT)
    return label or type.key.translate(str.maketrans("_-.", "   ")).capitalize()


def switches(recipient: Recipient, first: Channel, locale: str = "") -> list[Switch]:
    """Everything that can be switched off and is not hidden, by channel."""
    found = [
        Switch(type, channel, enabled, title(type, locale))
        for type, channel, enabled in preferences.in_effect(recipient)
        if not (type.mandatory or type.options_or_defaults.hidden)
    ]
    return sorted(
        found,
        key=lambda switch: (switch.channel != first, switch.channel),
    )


@transaction.atomic
def save(
    recipient: Recipient, *, were_on: Collection[str], are_on: Collection[str], source: str
) -> None:
    """Changes only what the person changed, so that a stale page undoes no other choice."""
    for switch in switches(recipient, Channel.EMAIL):
        enabled = switch.id in are_on
        if enabled != (switch.id in were_on):
            preferences.choose(
                recipient,
                switch.type.key,
                switch.channel,
                enabled,
                source=source,
                unsubscribing=True,
            )
