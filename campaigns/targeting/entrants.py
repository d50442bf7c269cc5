"""Finds a match's entrants through the core, since one app does not import another."""

from notifier.errors import Refusal
from notifier.notifications.audiences import GROUPS, Group


def find(match_key: str) -> Group | None:
    return GROUPS["matchId"].find(match_key)


def get(match_key: str, field: str = "audience.matchId") -> Group:
    if group := find(match_key):
        return group
    raise Refusal("unknown_match", f"No match has the id {match_key}.", field=field)


def suggest() -> list[Group]:
    return GROUPS["matchId"].suggest()
