"""The rule by which choices decide whether a type may go. The claim has the same rule in SQL.

A choice names a type, a category or every type, and one channel or all of them. An "off" stands
unless there is an "on" within it, which is one that is no wider in either respect. Switching off
deletes those, so any that is there came later.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from notifier import channels
from notifier.models import NotificationType
from notifier.models.consent import EVERY_CHANNEL, EVERY_TYPE


class Choice(NamedTuple):
    name: str
    channel: int
    enabled: bool


# Queries give plain rows, which have the same order.
Choices = Collection[Sequence[object]]


def names(type: NotificationType) -> list[str]:
    """Return the names by which a choice covers this type, the narrowest first."""
    return [type.key, *filter(None, [type.category]), EVERY_TYPE]


def is_off(type: NotificationType, channel: int, choices: Choices) -> bool:
    made, covering = set(map(tuple, choices)), names(type)
    return not type.mandatory and any(
        (name, where, False) in made
        and not any(
            (narrower, there, True) in made
            for narrower in covering[: width + 1]
            for there in (channel, where)
        )
        for width, name in enumerate(covering)
        for where in (channel, EVERY_CHANNEL)
    )


def wants(type: NotificationType, channel: int, choices: Choices) -> bool:
    """Return whether a person with these choices gets this type on this channel."""
    ons = [(name, where) for name, where, enabled in choices if enabled]
    has_type = (
        type.default_enabled or (type.key, channel) in ons or (type.key, EVERY_CHANNEL) in ons
    )
    has_channel = channel not in channels.NEED_OPT_IN or any(
        (name, channel) in ons for name in names(type)
    )
    return type.mandatory or (has_type and has_channel and not is_off(type, channel, choices))
