"""Loads entries from a file of any size, in which a person's rows need not be together."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

import orjson
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper

from matches import entries, entry_checks, players
from matches.entries import PackedEntry
from matches.entry_checks import MAX_PLAYERS, MAX_TEAMS
from matches.models import Match
from matches.players import NumberedTeams, Teams
from notifier.errors import Conflict, Invalid
from notifier.imports.files import cells
from notifier.imports.files.rows import Columns, Refuse, Refused, Row
from notifier.imports.loading import ids
from notifier.imports.loading.read_ahead import ReadAhead
from notifier.sql import Statements

SQL = Statements(__file__)

_NUMBERED = tuple(f"player{number}" for number in range(1, MAX_PLAYERS + 1))
COLUMNS = Columns(
    required=("userId",),
    optional=("teams", "teamId", "players", "playerId", *_NUMBERED),
    aliases={"user": "userId", "team": "teamId", "playerIds": "players", "player": "playerId"},
)

_SEPARATORS = re.compile(r"[|;,\t\n]")
_DIGIT = re.compile(r"\d")

# What a row gives: all of a person's teams, one team, or one more player of a team.
_ENTRY, _TEAM, _PLAYER = range(3)
# The recipient, if there is one, the user id, the row's number and kind, and its teams as JSON.
_Staged = tuple[int | None, str, int, int, str]


@dataclass
class EntryCounts:
    entries: int = 0
    teams: int = 0
    withdrawn: int = 0
    duplicates: int = 0


def load(
    match: Match, rows: Iterable[Row], refuse: Refuse, on_saved: Callable[[int, int], object]
) -> EntryCounts:
    """Replace the teams of everyone in the file. `on_saved` gets rows done and rows in all.

    The database sorts the rows by person. Nothing is saved until the whole file has been read.
    """
    entries.check_open(match)
    report = EntryCounts()
    with _own_connection() as staging:
        total = _stage(staging, match, rows, refuse)
        staged = _by_person(staging, lambda done: on_saved(done, total))
        joined = ReadAhead(ids.batches(_people(staged, refuse, report)))
        with closing(staged), closing(joined):
            for batch in joined:
                joined.start_next()
                _save(match, batch, refuse, report)
    return report


@contextmanager
def _own_connection() -> Iterator[BaseDatabaseWrapper]:
    """Open a second connection for the staged rows, which flow while the usual one is busy."""
    with closing(connections.create_connection(DEFAULT_DB_ALIAS)) as staging:
        staging.inc_thread_sharing()
        with staging.wrap_database_errors:
            yield staging


def _stage(staging: BaseDatabaseWrapper, match: Match, rows: Iterable[Row], refuse: Refuse) -> int:
    count = 0
    with staging.cursor() as cursor:
        cursor.execute(SQL.text["create_staging"])
        with cursor.copy(SQL.text["stage"]) as copy:
            for batch in ids.batches(_checked(rows, refuse)):
                numbered = players.number_teams(match, [teams for _, _, _, teams in batch])
                for (user_id, number, kind, _), teams in zip(batch, numbered, strict=True):
                    copy.write_row((user_id, number, kind, orjson.dumps(teams).decode()))
                count += len(batch)
        cursor.execute(SQL.text["analyze_staging"])
    return count


def _by_person(
    staging: BaseDatabaseWrapper, on_read: Callable[[int], object]
) -> Generator[_Staged, None, None]:
    done = 0
    with staging.chunked_cursor() as cursor:
        cursor.execute(SQL.text["by_person"])
        while rows := cursor.fetchmany(ids.BATCH_ROWS):
            yield from rows
            done += len(rows)
            on_read(done)


def _checked(rows: Iterable[Row], refuse: Refuse) -> Iterator[tuple[str, int, int, Teams]]:
    for number, row in rows:
        try:
            yield _id(row, "userId"), number, *_read(row)
        except Invalid as error:
            field = error.field or ""
            refuse(Refused.build(number, field, error.detail, row.get(field)))


def _read(row: dict[str, Any]) -> tuple[int, Teams]:
    if "teams" in row:
        teams = _json(row["teams"], "teams") if isinstance(row["teams"], str) else row["teams"]
        return _ENTRY, entry_checks.teams(teams)
    team_id = _id(row, "teamId")
    if "players" in row:
        return _TEAM, {team_id: _players(_split(row["players"]))}
    if "playerId" in row:
        return _PLAYER, {team_id: [_id(row, "playerId")]}
    # What is left, beside the two ids, is the columns player1, player2 and so on.
    if numbered := [cell for name, cell in row.items() if name not in ("userId", "teamId")]:
        return _TEAM, {team_id: _players(numbered)}
    raise Invalid("players", "Is missing.")


def _split(cell: Any) -> Any:
    if isinstance(cell, int):
        return [cell]
    if not isinstance(cell, str):
        return cell
    if cell[0] + cell[-1] in ("[]", "{}"):
        # A list as JSON, Python or PostgreSQL writes it.
        return [name for piece in cell[1:-1].split(",") if (name := piece.strip(" \"'"))]
    # Only the first kind of separator counts, so an id may hold a space or one of the others.
    separator = "|" if "|" in cell else (found := _SEPARATORS.search(cell)) and found[0]
    pieces = list(filter(None, map(str.strip, cell.split(separator))))
    if separator is None and len(pieces) > 1 and not all(map(_DIGIT.search, pieces)):
        detail = "This may be one name or several. Put | between players, or after a lone one."
        raise Invalid("players", detail)
    return pieces


def _players(given: Any) -> list[str]:
    if not isinstance(given, list) or not 0 < len(given) <= MAX_PLAYERS:
        raise Invalid("players", f"Must be 1 to {MAX_PLAYERS} player ids, separated by |.")
    try:
        return list(dict.fromkeys(map(_player_id, given)))
    except TypeError:
        raise Invalid("players", "Each must be a string or a whole number.") from None
    except ValueError as error:
        raise Invalid("players", str(error)) from None


_player_id = lru_cache(maxsize=4096)(cells.identifier)


def _id(row: dict[str, Any], name: str) -> str:
    if name not in row:
        raise Invalid(name, "Is missing.")
    try:
        return cells.identifier(row[name])
    except ValueError as error:
        raise Invalid(name, str(error)) from None


def _json(cell: str, name: str) -> Any:
    try:
        return orjson.loads(cell)
    except ValueError:
        raise Invalid(name, "Must be a JSON list of teams.") from None


def _people(
    staged: Iterable[_Staged], refuse: Refuse, report: EntryCounts
) -> Iterator[PackedEntry]:
    """Join each person's rows into one entry. Of two rows for the same thing, the later counts."""
    for recipient, rows in groupby(staged, itemgetter(0)):
        teams: NumberedTeams = {}
        for earlier, (_, user_id, number, kind, text) in enumerate(rows):
            try:
                if recipient is None:
                    raise Invalid("userId", entries.UNKNOWN_USER)
                report.duplicates += _add(teams, kind, orjson.loads(text), earlier > 0)
            except Invalid as error:
                refuse(Refused.build(number, error.field or "", error.detail, user_id))
        if recipient is not None:
            yield entries.pack(recipient, user_id, number, teams)


def _add(teams: NumberedTeams, kind: int, given: NumberedTeams, seen: bool) -> bool:
    """Add a row to a person's teams, and return True if it repeats an earlier one."""
    if kind == _ENTRY:
        teams.clear()
        teams.update(given)
        return seen
    ((team_id, team),) = given.items()
    earlier = teams.get(team_id)
    if earlier is None and len(teams) == MAX_TEAMS:
        raise Invalid("teamId", f"A user may have {MAX_TEAMS} teams.")
    if earlier is None or kind == _TEAM:
        teams[team_id] = team
        return earlier is not None
    if team[0] in earlier:
        return True
    if len(earlier) == MAX_PLAYERS:
        raise Invalid("playerId", f"A team may have {MAX_PLAYERS} players.")
    earlier += team
    return False


def _save(match: Match, batch: list[PackedEntry], refuse: Refuse, report: EntryCounts) -> None:
    try:
        erased = entries.store(match, batch)
    except Conflict as error:
        detail = f"{error.detail} {report.entries:,} entries were saved before that."
        raise Conflict(error.code, detail) from None
    for entry in batch:
        if entry.recipient in erased:
            refuse(Refused(entry.row, "userId", entries.UNKNOWN_USER))
        elif entry.team_count:
            report.entries += 1
            report.teams += entry.team_count
        else:
            report.withdrawn += 1
