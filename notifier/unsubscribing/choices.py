"""The switches that the preference page offers, and what saving them changes."""

from collections.abc import Collection
from typing import NamedTuple

from django.db import transaction

from notifier import channels
from notifier.codes import Channel
from notifier.models import NotificationType, Recipient
from notifier.people import preferences, unsubscribes
from notifier.people.unsubscribe_links import Subscription
from notifier.templating import locales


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
        return str(channels.spec_for(self.channel).public_name)


def title(type: NotificationType, locale: str) -> str:
    """Return a type's label in the nearest locale, or else its key in words."""
    labels = type.labels
    label = labels.get(locales.nearest(locale, tuple(labels)) or locales.DEFAULT_LOCALE)
    return label or type.key.translate(str.maketrans("_-.", "   ")).capitalize()


def switches(recipient: Recipient, first: Channel, locale: str = "") -> list[Switch]:
    """Return a switch for everything that can be switched off and is not hidden, by channel."""
    found = [
        Switch(type, channel, enabled, title(type, locale))
        for type, channel, enabled in preferences.in_effect(recipient)
        if not (type.mandatory or type.hidden)
    ]
    return sorted(
        found,
        key=lambda switch: (switch.channel != first, switch.channel),
    )


class Visitor(NamedTuple):
    """The person or mailbox that an unsubscribe link speaks for."""

    # None once they have been erased.
    recipient: Recipient | None
    # The hash of the mailbox that got the link, if that is not the person's own today.
    other_mailbox: str

    @classmethod
    def from_link(cls, link: Subscription) -> "Visitor":
        recipient = Recipient.objects.filter(pk=link.recipient).first()
        is_own = recipient and unsubscribes.mailbox_of(recipient) == link.mailbox
        return cls(recipient, "" if is_own else link.mailbox)

    def gets(self, type: NotificationType, channel: Channel) -> bool:
        if self.other_mailbox:
            return not unsubscribes.holds(unsubscribes.of_mailbox(self.other_mailbox), type.key)
        return self.recipient is not None and preferences.is_wanted(self.recipient, type, channel)

    @transaction.atomic
    def choose(self, type_key: str, channel: Channel, enabled: bool, source: str) -> None:
        if self.recipient:
            preferences.choose(
                self.recipient,
                type_key,
                channel,
                enabled,
                source=source,
                unsubscribing=not self.other_mailbox,
            )
        if self.other_mailbox and channel == unsubscribes.CHANNEL and not enabled:
            unsubscribes.note_mailboxes([(self.other_mailbox, type_key)])

    @transaction.atomic
    def save(self, *, were_on: Collection[str], are_on: Collection[str], source: str) -> None:
        """Change only what the person changed, so that a stale page undoes no other choice."""
        for switch in switches(self.recipient, Channel.EMAIL) if self.recipient else ():
            enabled = switch.id in are_on
            if enabled != (switch.id in were_on):
                self.choose(switch.type.key, switch.channel, enabled, source)
