"""Reads what a row switches off. Raises ValueError."""

import re
from collections.abc import Iterable, Mapping

from notifier.channels import WITH_PROVIDER
from notifier.codes import Channel
from notifier.imports.files import cells
from notifier.models import Preference

# A type's key, or `*`, and a channel.
OptOut = tuple[str, Channel]

MAX_ITEMS = 100

_EVERY = Preference.EVERY_TYPE
# Someone who wants no more messages has not asked for an empty inbox, so that must be named.
_CHANNELS = {channel.code: [channel] for channel in Channel} | {"*": WITH_PROVIDER}
_ITEM = re.compile(r"[^\s|,;]+")
_NOTHING = {"none", "-", "[]"} | {word for word, is_on in cells.FLAGS.items() if not is_on}
_NAMES = ", ".join(channel.code for channel in Channel)


def is_empty(cell: object) -> bool:
    return str(cell).lower() in _NOTHING


def from_cell(cell: object) -> list[OptOut]:
    """Parse a cell such as `marketing:email|*:sms`.

    A type alone means every channel, and `true` means everything.
    """
    if is_empty(cell):
        return []
    if cells.FLAGS.get(str(cell).lower()):
        cell = _EVERY
    text = "|".join(map(cells.text, cell if isinstance(cell, list) else [cell]))
    items = _ITEM.findall(":".join(map(str.strip, text.split(":"))))
    if len(items) > MAX_ITEMS:
        raise ValueError(f"May hold {MAX_ITEMS} opt-outs. Use more rows, or * for every type.")
    found = []
    for item in items:
        # A key may hold colons too.
        key, _, channel = item.rpartition(":")
        if not key or channel.lower() not in _CHANNELS:
            key, channel = item, "*"
        found += [(key, each) for each in _CHANNELS[channel.lower()]]
    if not found:
        raise ValueError("Must name a type and a channel, such as marketing:email.")
    return found


def listed_preferences(cell: object) -> list[object] | None:
    """Return a cell as a list of preferences, or None if it is the caller's own attribute."""
    return cells.objects_with(cell, ("channel", "enabled"))


def from_preferences(preferences: Iterable[object]) -> list[OptOut]:
    """Return the opt-outs in a list of preferences in the API's shape."""
    found = []
    for choice in preferences:
        if not isinstance(choice, dict) or not {"type", "channel", "enabled"} <= choice.keys():
            raise ValueError("Each must be an object with a type, a channel and enabled.")
        if not cells.flag(choice["enabled"]):
            if (channels := _CHANNELS.get(cells.text(choice["channel"]).strip().lower())) is None:
                raise ValueError(f"A channel is one of {_NAMES}.")
            found += [(cells.text(choice["type"]).strip(), channel) for channel in channels]
    return found


def checked(opt_outs: Iterable[OptOut], is_mandatory: Mapping[str, bool]) -> list[OptOut]:
    """Check opt-outs, and spell each key as its type does.

    `is_mandatory` has every type, by key.
    """
    found = []
    for given, channel in opt_outs:
        key = given if given in is_mandatory else given.lower()
        if key != _EVERY and key not in is_mandatory:
            raise ValueError(
                f"No type is called “{given[:100]}”. Write type:channel, such as marketing:email. "
                f"The channels are {_NAMES}, and * stands for every type or channel."
            )
        if is_mandatory.get(key):
            raise ValueError(f"{key} is mandatory, and cannot be switched off.")
        found.append((key, channel))
    return found
