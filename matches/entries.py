"""Saves and removes people's teams."""

from collections.abc import Sequence
from typing import NamedTuple

import orjson
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from matches import jobs, players, schedule, teams
from matches.entry_checks import NewEntry
from matches.models import Match
from matches.players import NumberedTeams
from notifier.errors import Conflict
from notifier.imports.files.rows import Refused
from notifier.imports.loading import ids
from notifier.models import Recipient
from notifier.sql import Statements

SQL = Statements(__file__)

UNKNOWN_USER = "No user has this id."


class PackedEntry(NamedTuple):
    """An entry as it is stored, with the last row that told of it."""

    recipient: int
    user_id: str
    row: int
    team_count: int
    teams: str
    players: str


class NamedTeam(NamedTuple):
    team: str
    players: list[str]


class MatchTeams(NamedTuple):
    match: str
    teams: list[NamedTeam]


def check_open(match: Match) -> None:
    if match.has_started(timezone.now()):
        raise Conflict("match_started", "Teams are locked: the match has started.")


def save(match: Match, entries: Sequence[NewEntry]) -> list[Refused]:
    """Replace these users' teams. No teams withdraws an entry, and a user's last entry counts."""
    check_open(match)
    found = ids.find([entry.user_id for entry in entries])
    latest = {pk: entry for entry, pk in zip(entries, found, strict=True) if pk}
    numbered = players.number_teams(match, [entry.teams for entry in latest.values()])
    packed = [
        pack(pk, entry.user_id, entry.row, own_teams)
        for (pk, entry), own_teams in zip(latest.items(), numbered, strict=True)
    ]
    # In key order, which is the order in which fan-outs read them.
    saved = latest.keys() - store(match, sorted(packed))
    return [
        Refused(entry.row, "userId", UNKNOWN_USER)
        for entry, pk in zip(entries, found, strict=True)
        if pk not in saved
    ]


def pack(recipient: int, user_id: str, row: int, own_teams: NumberedTeams) -> PackedEntry:
    everyone = orjson.dumps(list(set().union(*own_teams.values()))).decode()
    text, array = orjson.dumps(own_teams).decode(), "{" + everyone[1:-1] + "}"
    return PackedEntry(recipient, user_id, row, len(own_teams), text, array)


@transaction.atomic
def store(match: Match, entries: Sequence[PackedEntry]) -> set[int]:
    """Store one entry for each recipient, and return those who have been erased meanwhile."""
    erased = set(SQL.column("hold_recipients", recipients=[entry.recipient for entry in entries]))
    entries = [entry for entry in entries if entry.recipient not in erased]
    match = schedule.lock(match.pk)
    check_open(match)
    ((added, may_be_owed),) = SQL.rows(
        "save",
        match=match.pk,
        alert_version=jobs.version_for_edits(match),
        recipients=[entry.recipient for entry in entries],
        teams="\n".join([entry.teams for entry in entries]),
        players="\n".join([entry.players for entry in entries]),
    )
    if may_be_owed:
        jobs.follow_edits(match)
    withdrawn = [entry.recipient for entry in entries if not entry.team_count]
    _count(match.pk, added - _withdraw(match.pk, withdrawn))
    teams.forget(match.pk, [entry.user_id for entry in entries])
    return erased


def of_recipient(recipient: Recipient) -> list[MatchTeams]:
    """Return a person's entries, newest match first, for their export."""
    return [
        MatchTeams(key, [NamedTeam(*team) for team in players.name(stored).items()])
        for _, key, stored in SQL.rows("of_recipient", recipient=recipient.pk)
    ]


@transaction.atomic
def erase(recipient: Recipient) -> None:
    for match_id, _, _ in SQL.rows("of_recipient", recipient=recipient.pk):
        schedule.lock(match_id)
        _count(match_id, -_withdraw(match_id, [recipient.pk]))
        teams.forget(match_id, [recipient.user_id])


def _withdraw(match_id: int, recipients: list[int]) -> int:
    return SQL.run("withdraw", match=match_id, recipients=recipients) if recipients else 0


def _count(match_id: int, change: int) -> None:
    if change:
        Match.objects.filter(pk=match_id).update(entrants=F("entrants") + change)
