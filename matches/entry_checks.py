"""Checks entries by hand: nested serializers would take seconds over ten thousand of them."""

from functools import lru_cache
from typing import Any, NamedTuple

from matches.players import Teams
from notifier import values
from notifier.errors import Invalid

MAX_TEAMS = 200
MAX_PLAYERS = 100


class NewEntry(NamedTuple):
    row: int
    user_id: str
    teams: Teams


def entry(row: int, item: Any) -> NewEntry:
    """Takes `{userId, teams: [{teamId, players}]}`, or raises Invalid."""
    _check_fields(item, "", _ENTRY_FIELDS)
    user_id = identifier(item["userId"], "userId")
    if not isinstance(item["teams"], list) or len(item["teams"]) > MAX_TEAMS:
        raise Invalid("teams", f"Must be a list of at most {MAX_TEAMS} teams.")
    teams = {}
    for index, team in enumerate(item["teams"]):
        path = f"teams[{index}]."
        _check_fields(team, path, _TEAM_FIELDS)
        team_id = identifier(team["teamId"], f"{path}teamId")
        if team_id in teams:
            raise Invalid(f"{path}teamId", "This user has another team with the same id.")
        teams[team_id] = players(team["players"], f"{path}players")
    return NewEntry(row, user_id, teams)


def players(given: Any, field: str) -> list[str]:
    """A team's players, each once."""
    if not isinstance(given, list) or not 0 < len(given) <= MAX_PLAYERS:
        raise Invalid(field, f"Must be a list of 1 to {MAX_PLAYERS} player ids.")
    try:
        return list(dict.fromkeys(map(_player_id, given)))
    except (ValueError, TypeError):
        # Again, slowly, to name the one at fault.
        return [identifier(player, f"{field}[{index}]") for index, player in enumerate(given)]


def identifier(value: object, field: str) -> str:
    try:
        return _storable_id(value)
    except UnicodeEncodeError:
        raise Invalid(field, "Must not contain half a surrogate pair.") from None
    except ValueError as error:
        raise Invalid(field, str(error)) from None


def _storable_id(value: object) -> str:
    text = values.identifier(value)
    text.encode()
    return text


# The same few dozen players fill every team.
_player_id = lru_cache(maxsize=4096)(_storable_id)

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
