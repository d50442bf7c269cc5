"""Translates between the caller's ids for a match's players and their numbers."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import orjson

from matches.models import Match, Player
from matches.team_sheets import plain

# Each team's id, with the caller's ids for its players.
Teams = Mapping[str, list[str]]
NumberedTeams = dict[str, list[int]]


def known(match: Match, keys: Collection[str]) -> dict[str, int]:
    return dict(match.players.filter(key__in=keys).values_list("key", "id"))


def number(match: Match, keys: Collection[str]) -> dict[str, int]:
    """Return each player's number, which is new if the match has not met them before."""
    found = known(match, keys)
    # Sorted, so that two requests with the same new players cannot deadlock.
    if new := sorted(key for key in keys if key not in found):
        rows = (Player(match=match, key=key) for key in new)
        Player.objects.bulk_create(rows, batch_size=5000, ignore_conflicts=True)
        found |= known(match, new)
    return found


def numbers(match: Match | int, is_wanted: Callable[[str], bool]) -> list[int]:
    """Return the numbers of some players, however the entries spell their ids."""
    every = Player.objects.filter(match=match).values_list("id", "key").iterator()
    return sorted(number for number, key in every if is_wanted(plain(key)))


def number_teams(match: Match, entries: Sequence[Teams]) -> Iterator[NumberedTeams]:
    keys = set[str]().union(*(team for teams in entries for team in teams.values()))
    number_of = number(match, keys).__getitem__
    return ({team: list(map(number_of, ids)) for team, ids in teams.items()} for teams in entries)


def name(stored_teams: str) -> Teams:
    """Return an entry's teams with the caller's ids for their players."""
    teams = orjson.loads(stored_teams)
    keys = dict(Player.objects.filter(pk__in=set().union(*teams.values())).values_list("id", "key"))
    return {team: [keys[number] for number in its] for team, its in teams.items()}
