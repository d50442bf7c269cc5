"""Reads from a lineup's sides who is absent, and who is on the bench."""

import unicodedata
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple, NotRequired, TypedDict, cast


class Side(TypedDict):
    name: str
    playing: list[str] | None
    substitutes: NotRequired[list[str]]
    squad: NotRequired[list[str]]


@lru_cache(maxsize=4096)
def plain(player: str) -> str:
    """Normalize a player's id, so that ids which look the same are equal."""
    return " ".join(unicodedata.normalize("NFC", player).split())


class Place(IntEnum):
    """Where a lineup puts a player, from the worst for those who hold him to the best."""

    OUT = 1
    BENCH = 2
    PLAYING = 3


class TeamSheet(NamedTuple):
    # Those who play, and the substitutes.
    present: frozenset[str]
    benched: frozenset[str]
    # The absent of an announced side. None once both are out: then everyone else is absent.
    left_out: frozenset[str] | None

    @classmethod
    def from_sides(cls, sides: Sequence[Side]) -> "TeamSheet":
        announced = [side for side in sides if side["playing"]]
        playing = listed(announced, "playing")
        present = playing | listed(announced, "substitutes")
        left_out = listed(announced, "squad") - present if len(announced) < len(sides) else None
        return cls(present, present - playing, left_out)

    @property
    def is_complete(self) -> bool:
        return self.left_out is None

    def is_absent(self, player: str) -> bool:
        if self.left_out is None:
            return plain(player) not in self.present
        return plain(player) in self.left_out

    def place(self, player: str) -> Place | None:
        """Return a player's place, or None if his side is not announced."""
        if plain(player) in self.present:
            return Place.BENCH if self.is_benched(player) else Place.PLAYING
        return Place.OUT if self.is_absent(player) else None

    def is_benched(self, player: str) -> bool:
        return plain(player) in self.benched


def listed(sides: Iterable[Side], *parts: str) -> frozenset[str]:
    lists = (cast(list[str] | None, side.get(part)) for side in sides for part in parts)
    return frozenset(plain(player) for ids in lists for player in ids or ())


# Before any lineup, nobody is absent.
UNANNOUNCED = TeamSheet(frozenset(), frozenset(), frozenset())
