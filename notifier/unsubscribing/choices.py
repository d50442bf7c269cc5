"""What the page offers a person, and what their answers change."""

from collections.abc import Collection
from typing import NamedTuple

from django.db import transaction

from notifier import channels
from notifier.codes import Channel
from notifier.models import NotificationType, Recipient
from notifier.people import preferences


class Switch(NamedTuple):
    type: NotificationType
    channel: Channel
    enabled: bool

    @property
    def id(self) -> str:
        return f"{self.channel.code}:{self.type.key}"

    @property
    def label(self) -> str:
        return title(self.type)

    @property
    def channel_name(self) -> str:
        return channels.of(self.channel).public_name


def title(type: NotificationType) -> str:
    return type.key.translate(str.maketrans("_-.", "   ")).capitalize()


def switches(recipient: Recipient, first: Channel) -> list[Switch]:
    """Everything that can be switched off, by channel."""
    found = [Switch(*value) for value in preferences.in_effect(recipient)]
    return sorted(
        (switch for switch in found if not switch.type.mandatory),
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
            preferences.choose(recipient, switch.type.key, switch.channel, enabled, source=source)
