"""Reads what a row switches off. Raises ValueError."""

import re
from collections.abc import Iterable, Mapping

from notifier.codes import Channel
from notifier.imports.files import cells
from notifier.models.consent import EVERY_CHANNEL, EVERY_TYPE

# A type, a category or `*`, and a channel.
OptOut = tuple[str, int]

MAX_ITEMS = 100

_CHANNELS = {channel.code: channel.value for channel in Channel} | {"*": EVERY_CHANNEL}
_ITEM = re.compile(r"[^\s|,;]+")
_NOTHING = {"none", "-", "[]"} | {word for word, is_on in cells.FLAGS.items() if not is_on}
_NAMES = ", ".join(channel.code for channel in Channel)


def from_cell(cell: object) -> list[OptOut]:
    """Parse a cell such as `marketing:email|*:sms`.

    A type alone means every channel, a channel alone every type, and `true` everything.
    """
    if str(cell).lower() in _NOTHING:
        return []
    if cells.FLAGS.get(str(cell).lower()):
        cell = EVERY_TYPE
    text = "|".join(map(cells.text, cell if isinstance(cell, list) else [cell]))
    items = _ITEM.findall(":".join(map(str.strip, text.split(":"))))
    if len(items) > MAX_ITEMS:
        raise ValueError(f"May hold {MAX_ITEMS} opt-outs. Use more rows, or * for every type.")
    found = []
    for item in items:
        # A key may hold colons too.
        key, _, channel = item.rpartition(":")
        if item.lower() in _CHANNELS:
            key = EVERY_TYPE
        elif not key or channel.lower() not in _CHANNELS:
            key, channel = item, "*"
        found.append((key, _CHANNELS[channel.lower()]))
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
            if (channel := _CHANNELS.get(cells.text(choice["channel"]).strip().lower())) is None:
                raise ValueError(f"A channel is one of {_NAMES}.")
            found.append((cells.text(choice["type"]).strip(), channel))
    return found


def is_known(name: str, can_be_stopped: Mapping[str, bool]) -> bool:
    return name == EVERY_TYPE or name in can_be_stopped or name.lower() in can_be_stopped


def checked(opt_outs: Iterable[OptOut], can_be_stopped: Mapping[str, bool]) -> list[OptOut]:
    """Check opt-outs, and spell each key as its type does.

    `can_be_stopped` has every type and category, by name.
    """
    found = []
    for given, channel in opt_outs:
        key = given if given in can_be_stopped else given.lower()
        if not is_known(given, can_be_stopped):
            raise ValueError(
                f"No type or category is called “{given[:100]}”. Write type:channel, such as "
                f"marketing:email. The channels are {_NAMES}, and * stands for every type or "
                "channel."
            )
        if not can_be_stopped.get(key, True):
            raise ValueError(f"{key} is mandatory, and cannot be switched off.")
        found.append((key, channel))
    return found
