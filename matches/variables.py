"""The variables that the templates of a reminder and an alert see."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from matches.models import Lineup, Match, Player
from matches.players import NumberedTeams
from matches.team_sheets import UNANNOUNCED, TeamSheet, plain
from notifier.validation import fields


class Variables(NamedTuple):
    """One person's variables. Deliveries store them by position, so add only at the end."""

    minutes_left: int
    lineup_known: bool
    absent_count: int
    teams_affected: int
    lineup_version: int
    absent_players: Sequence[str] = ()
    benched_players: Sequence[str] = ()
    benched_count: int = 0
    # The record of which absences this message told of.
    absent_numbers: Sequence[int] = ()


# Variables as a plain tuple, which is what a delivery can store.
Values = tuple[Any, ...]
NAMES = Variables._fields
# Only a reminder that follows another stores this one, so a first reminder does not pay for it.
LATER_REMINDER_NAMES = (*NAMES, "starts_earlier")
ALL = ("match", "match_id", "starts_at", *LATER_REMINDER_NAMES)


def of_match(match: Match) -> dict[str, Any]:
    return {
        **match.data,
        "match": match.name,
        "match_id": match.key,
        "starts_at": fields.moment(match.starts_at),
        "starts_earlier": False,
    }


class Roster:
    """Some of a match's players, by their numbers, as a lineup has them."""

    def __init__(self, lineup: Lineup | None, numbers: Iterable[int]) -> None:
        self._sheet = TeamSheet.from_sides(lineup.sides) if lineup else UNANNOUNCED
        self._version = lineup.version if lineup else 0
        self._names = {plain(key): name for key, name in lineup.names.items()} if lineup else {}
        found = (
            Player.objects.filter(pk__in=set(numbers)).values_list("id", "key") if lineup else []
        )
        self._ids = {number: plain(key) for number, key in found}
        self.absent = frozenset(n for n, key in self._ids.items() if self._sheet.is_absent(key))
        self._benched = frozenset(n for n, key in self._ids.items() if self._sheet.is_benched(key))

    def ids(self, numbers: Iterable[int]) -> set[str]:
        """Return the ids of these numbers.

        Two spellings of an id have two numbers, and are one player.
        """
        return {self._ids[number] for number in numbers}

    def variables(
        self, entries: Mapping[int, NumberedTeams], minutes_left: int
    ) -> dict[int, Values]:
        """Return each person's variables, by recipient.

        People who are told the same thing share one value.
        """
        mentioned, is_safe = self.absent | self._benched, self.absent.isdisjoint
        if not mentioned:
            return dict.fromkeys(entries, self._variables(frozenset(), 0, minutes_left))
        shared: dict[tuple[frozenset[int], int], Values] = {}
        variables = {}
        for recipient, teams in entries.items():
            held = mentioned.intersection(chain.from_iterable(teams.values()))
            key = held, len(teams) - sum(map(is_safe, teams.values()))
            if key not in shared:
                shared[key] = self._variables(*key, minutes_left)
            variables[recipient] = shared[key]
        return variables

    def with_news_first(self, values: Values, told: frozenset[str]) -> Values:
        """Put newly absent players first, since templates name only the first few."""
        variables = Variables(*values)
        absent = self.ids(variables.absent_numbers)
        names = self._named(absent - told) + self._named(absent & told)
        return tuple(variables._replace(absent_players=names))

    def _variables(self, held: frozenset[int], teams_affected: int, minutes_left: int) -> Values:
        absent = self._named(self.ids(held & self.absent))
        benched = self._named(self.ids(held & self._benched))
        variables = Variables(
            minutes_left,
            # After one side alone, wording must not say that all their players are in.
            self._sheet.is_complete or bool(absent),
            len(absent),
            teams_affected,
            self._version,
            absent,
            benched,
            len(benched),
            tuple(sorted(held & self.absent)),
        )
        return tuple(variables)

    def _named(self, ids: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted((self._names.get(key, key) for key in ids), key=_alphabetical))


@lru_cache(maxsize=4096)
def _alphabetical(name: str) -> tuple[str, str]:
    letters = unicodedata.normalize("NFKD", name.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter)), name
