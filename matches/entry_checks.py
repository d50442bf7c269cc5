"""Checks entries by hand: nested serializers would take seconds over ten thousand of them."""

from functools import lru_cache
from typing import Any, NamedTuple

from matches.players import Teams
from notifier.errors import Invalid
from notifier.validation import values

MAX_TEAMS = 200
MAX_PLAYERS = 100


class NewEntry(NamedTuple):
    row: int
    user_id: str
    teams: Teams


def entry(row: int, item: Any) -> NewEntry:
    """Check `{userId, teams: [{teamId, players}]}` and return it as an entry, or raise Invalid."""
    _check_fields(item, "", _ENTRY_FIELDS)
    return NewEntry(row, identifier(item["userId"], "userId"), teams(item["teams"]))


def teams(given: Any) -> Teams:
    """Check `[{teamId, players}]` and return the players by team, or raise Invalid."""
    if not isinstance(given, list) or len(given) > MAX_TEAMS:
        raise Invalid("teams", f"Must be a list of at most {MAX_TEAMS} teams.")
    checked = {}
    for index, team in enumerate(given):
        path = f"teams[{index}]."
        _check_fields(team, path, _TEAM_FIELDS)
        team_id = identifier(team["teamId"], f"{path}teamId")
        if team_id in checked:
            raise Invalid(f"{path}teamId", "This user has another team with the same id.")
        checked[team_id] = players(team["players"], f"{path}players")
    return checked


def players(given: Any, field: str) -> list[str]:
    """Check a team's players, and return each once."""
    if not isinstance(given, list) or not 0 < len(given) <= MAX_PLAYERS:
        raise Invalid(field, f"Must be a list of 1 to {MAX_PLAYERS} player ids.")
    try:
        return list(dict.fromkeys(map(_player_id, given)))
    except (ValueError, TypeError):
        # Again, slowly, to name the one at fault.
        return [identifier(player, f"{field}[{index}]") for index, player in enumerate(given)]


def identifier(value: object, field: str) -> str:
    try:
        return values.identifier(value)
    except ValueError as error:
        raise Invalid(field, str(error)) from None


# The same few dozen players fill every team.
_player_id = lru_cache(maxsize=4096)(values.identifier)

_ENTRY_FIELDS = dict.fromkeys(["userId", "teams"])
_TEAM_FIELDS = dict.fromkeys(["teamId", "players"])


def _check_fields(item: Any, path: str, fields: dict[str, None]) -> None:
    if not isinstance(item, dict):
        raise Invalid(path.rstrip(".") or "entries", "Must be a JSON object.")
    if item.keys() == fields.keys():
        return
    for name in item:
        if name not in fields:
            raise Invalid(path + name, f"Unknown field. Known: {', '.join(fields)}.")
    raise Invalid(path + next(name for name in fields if name not in item), "Is missing.")
