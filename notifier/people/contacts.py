"""Loads what a batch needs to know about its people, in one query."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import time
from typing import NamedTuple

from notifier import channels
from notifier.codes import Channel
from notifier.people.choices import Choices
from notifier.sql import Statements

SQL = Statements(__file__)

# Stands for the person's inbox, which everyone has and which is no row of the address table.
OWN_INBOX = -1


class Contact(NamedTuple):
    """A person with one of their addresses on a channel, or with address 0 if they have none."""

    recipient: int
    locale: str
    timezone: str
    quiet_start: time | None
    quiet_end: time | None
    attributes: str | None
    choices: Choices | None
    address: int
    one_off: bool
    value: str
    verified: bool
    platform: str
    app: str
    # The `sender` of each suppression that covers the address.
    suppressions: list[str] | None
    # Their `id`, `email` and `phone` as JSON, for the templates that use them.
    profile: str | None = None
    # The number that stands in for a missing time zone.
    phone: str | None = None
    # Those of a Web Push subscription.
    keys: bytes | None = None


# For a preview that is about no one.
NOBODY = Contact(0, "", "", None, None, None, None, 0, False, "", False, "", "", None)


def load_one(recipient: int, channel: Channel) -> Contact:
    """Load one person, with all that a template can use."""
    return load([recipient], channel, attributes=True).get(recipient, [NOBODY])[0]


def load(
    recipients: Sequence[int],
    channel: Channel,
    *,
    named: Sequence[int] = (),
    attributes: bool,
    profile: bool = True,
    phone: bool = False,
) -> dict[int, list[Contact]]:
    """Load each person's active addresses, and the one-off addresses whose ids are in `named`.

    The profile is loaded with the attributes, unless `profile` says that nothing needs it.
    """
    rows = SQL.rows(
        "contacts",
        recipients=list(recipients),
        channel=channel.value,
        address_kind=int(channels.spec_for(channel).address_kind or 0),
        named=list(named),
        attributes=attributes,
        profile=attributes and profile,
        phone=phone,
    )
    contacts = defaultdict(list)
    for row in rows:
        contacts[row[0]].append(Contact._make(row))
    if channels.spec_for(channel).is_stored:
        return {
            recipient: [person._replace(address=OWN_INBOX, value="", verified=True)]
            for recipient, [person] in contacts.items()
        }
    return dict(contacts)
