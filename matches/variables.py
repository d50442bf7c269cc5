"""The variables that the templates of a match's messages see."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from matches import lineups
from matches.models import Lineup, MatchJob, Player
from matches.owed import Sidelined, Start, Told
from matches.players import NumberedTeams
from matches.team_sheets import Place, plain
from notifier.validation import fields

# Variables as a plain tuple, which is what a delivery can store.
Values = tuple[Any, ...]


class Variables(NamedTuple):
    """One person's, in a reminder or an alert. They are stored by position: add only at the end."""

    minutes_left: int
    lineup_known: bool
    absent_count: int
    teams_affected: int
    lineup_version: int
    absent_players: Sequence[str] = ()
    benched_players: Sequence[str] = ()
    benched_count: int = 0
    absent_numbers: Sequence[int] = ()
    starts_earlier: bool = False
    benched_numbers: Sequence[int] = ()
    announced_side: str = ""
    start_changed: bool = False
    was_cancelled: bool = False
    restored_players: Sequence[str] = ()
    restored_numbers: Sequence[int] = ()

    def places(self) -> dict[int, Place]:
        """Return the number of each player whom the message named, with what it said of him."""
        return (
            dict.fromkeys(self.absent_numbers, Place.OUT)
            | dict.fromkeys(self.benched_numbers, Place.BENCH)
            | dict.fromkeys(self.restored_numbers, Place.PLAYING)
        )

    def to_store(self) -> Values:
        """Leave out the last variables if they have their defaults, since millions are stored."""
        return self[: max(_USUAL, *(place for place, value in enumerate(self, 1) if value))]


_USUAL = Variables._fields.index("starts_earlier")
_RARE = {name: Variables._field_defaults[name] for name in Variables._fields[_USUAL:]}
_OF_MATCH = ("match", "match_id", "starts_at")


def personal(kind: str) -> Sequence[str]:
    """Return the names of the variables that differ from person to person."""
    of_update = ("minutes_left", "starts_earlier", "was_cancelled")
    return of_update if kind == MatchJob.Kind.UPDATE else Variables._fields


def names(kind: str) -> Sequence[str]:
    of_update = ("is_cancelled", "is_delayed") if kind == MatchJob.Kind.UPDATE else ()
    return (*_OF_MATCH, *personal(kind), *of_update)


def shared(job: MatchJob) -> dict[str, Any]:
    match, start = job.match, Start.of(job.match)
    is_delayed = not (start.at or start.is_cancelled)
    of_update = {"is_cancelled": start.is_cancelled, "is_delayed": is_delayed}
    return {
        **match.data,
        "match": match.name,
        "match_id": match.key,
        "starts_at": fields.moment(start.at),
        **(of_update if job.kind == MatchJob.Kind.UPDATE else _RARE),
    }


def of_update(told: Told, start: Start, minutes_left: int) -> Values:
    return minutes_left, _starts_earlier(told, start), _was_cancelled(told)


def _was_cancelled(told: Told) -> bool:
    return any(given.is_cancelled for given in told.starts)


def _starts_earlier(told: Told, start: Start) -> bool:
    return any(given.is_later_than(start) for given in told.starts)


class Roster:
    """Some of a match's players, by their numbers, as a lineup has them."""

    def __init__(self, lineup: Lineup | None, numbers: Iterable[int]) -> None:
        self._sheet = lineups.sheet(lineup)
        self._version = lineup.version if lineup else 0
        announced = [side["name"] for side in lineup.sides if side["playing"]] if lineup else []
        self._side = announced[0] if len(announced) == 1 else ""
        self._names = {plain(key): name for key, name in lineup.names.items()} if lineup else {}
        found = (
            Player.objects.filter(pk__in=set(numbers)).values_list("id", "key") if lineup else []
        )
        self._ids = {number: plain(key) for number, key in found}
        self._absent = frozenset(n for n, key in self._ids.items() if self._sheet.is_absent(key))
        self._benched = frozenset(n for n, key in self._ids.items() if self._sheet.is_benched(key))
        self._mentioned = self._absent | self._benched

    def id(self, number: int) -> str:
        """Return a player's id. Two spellings of an id have two numbers, and are one player."""
        return self._ids[number]

    def sidelined(self, held: Iterable[int]) -> Sidelined:
        return {
            self._ids[number]: Place.OUT if number in self._absent else Place.BENCH
            for number in self._mentioned.intersection(held)
        }

    def variables(
        self, entries: Mapping[int, NumberedTeams], minutes_left: int
    ) -> dict[int, Values]:
        """Return each person's variables, by recipient.

        People who are told the same thing share one value.
        """
        mentioned, is_safe = self._mentioned, self._absent.isdisjoint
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

    def with_news(self, values: Values, told: Told, start: Start) -> Values:
        """Add what has changed since a person's last message."""
        said = Variables(*values)
        sidelined = self.sidelined(said.places())
        places = told.corrections(sidelined, self._sheet) | dict(sidelined)
        absent, benched, restored = (
            {key for key in places if places[key] == each} for each in Place
        )
        known = set(filter(told.knows_is_out, absent))
        return said._replace(
            # The newly absent come first, since templates name only a few.
            absent_players=self._named(absent - known) + self._named(known),
            benched_players=self._named(benched),
            benched_count=len(benched),
            benched_numbers=self._numbers(benched),
            restored_players=self._named(restored),
            restored_numbers=self._numbers(restored),
            starts_earlier=_starts_earlier(told, start),
            start_changed=not all(given.is_near(start) for given in told.starts),
            was_cancelled=_was_cancelled(told),
        ).to_store()

    def _numbers(self, ids: set[str]) -> tuple[int, ...]:
        return tuple(sorted(n for n, key in self._ids.items() if key in ids)) if ids else ()

    def _variables(self, held: frozenset[int], teams_affected: int, minutes_left: int) -> Values:
        absent = self._named(map(self.id, held & self._absent))
        benched = self._named(map(self.id, held & self._benched))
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
            tuple(sorted(held & self._absent)),
            benched_numbers=tuple(sorted(held & self._benched)),
            announced_side=self._side if held else "",
        )
        return variables.to_store()

    def _named(self, ids: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted((self._names.get(key, key) for key in set(ids)), key=_alphabetical))


@lru_cache(maxsize=4096)
def _alphabetical(name: str) -> tuple[str, str]:
    letters = unicodedata.normalize("NFKD", name.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter)), name
