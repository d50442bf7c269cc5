"""Whom an unsubscribe link speaks for."""

from typing import NamedTuple, Self

from notifier.codes import Channel, Metric
from notifier.models import NotificationType, Recipient
from notifier.people import choices, hashes, preferences
from notifier.people.choices import Choice
from notifier.people.unsubscribe_links import Subscription
from notifier.stats import journal

_WHOLE_HASH = len(hashes.of_address(""))


class Visitor(NamedTuple):
    """The person, while the address that got the link is theirs, and otherwise that address alone.

    Its holder may be a stranger, as when an address was mistyped.
    """

    # That of the message which had the link.
    type_id: int
    recipient: Recipient | None = None
    digest: str = ""

    @classmethod
    def from_link(cls, link: Subscription) -> Self:
        recipient = Recipient.objects.filter(pk=link.recipient).first()
        own = hashes.own_addresses([link.recipient])[link.recipient].values()
        if not link.address or any(digest.startswith(link.address) for digest in own):
            return cls(link.type_id, recipient)
        if len(link.address) == _WHOLE_HASH:
            return cls(link.type_id, digest=link.address)
        known = recipient.addresses.values_list("value", flat=True) if recipient else ()
        digests = map(hashes.of_address, known)
        digest = next((each for each in digests if each.startswith(link.address)), "")
        return cls(link.type_id, digest=digest)

    def gets(self, type: NotificationType, channel: Channel) -> bool:
        if self.recipient:
            return preferences.Stored(self.recipient).gets(type, channel)
        made = preferences.of_addresses([self.digest])[self.digest]
        return not choices.is_off(type, channel, made)

    def switch_off(self, name: str, channel: Channel, source: str) -> None:
        if self.recipient:
            choice = Choice(name, channel, False)
            preferences.choose(self.recipient, choice, source=source, type_id=self.type_id)
        elif preferences.choose_for_addresses([(self.digest, name, channel)], False, source=source):
            journal.add(Metric.OPT_OUTS, channel, type=self.type_id)
