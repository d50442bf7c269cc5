"""Saves and removes people's teams."""

from collections.abc import Mapping, Sequence
from typing import Any

import orjson
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from matches import players, schedule, teams
from matches.entry_checks import NewEntry
from matches.models import Match
from matches.players import Teams
from notifier.errors import Conflict
from notifier.imports import ids
from notifier.imports.rows import Refused
from notifier.models import Recipient
from notifier.sql import Statements

SQL = Statements("entries", "matches")

UNKNOWN_USER = "No user has this id."


def check_open(match: Match) -> None:
    if match.has_started(timezone.now()):
        raise Conflict("match_started", "Teams are locked: the match has started.")


def save(match: Match, entries: Sequence[NewEntry]) -> list[Refused]:
    """Replaces these users' teams. No teams withdraws an entry, and a user's last entry counts."""
    check_open(match)
    user_ids = [entry.user_id for entry in entries]
    recipients = {user: pk for user, pk in zip(user_ids, ids.find(user_ids), strict=True) if pk}
    latest = {recipients[e.user_id]: e.teams for e in entries if e.user_id in recipients}
    rows = _rows(match, latest)
    withdrawn = [recipient for recipient, its_teams in latest.items() if not its_teams]
    with transaction.atomic():
        check_open(schedule.lock(match.pk))
        (added,) = SQL.column("save", match=match.pk, entries=rows)
        _count(match.pk, added - _withdraw(match.pk, withdrawn))
        teams.forget(match.pk, recipients)
    return [Refused(e.row, "userId", UNKNOWN_USER) for e in entries if e.user_id not in recipients]


def of_recipient(recipient: Recipient) -> list[dict[str, Any]]:
    """A person's entries, newest match first, for their export."""
    return [
        {
            "matchId": key,
            "teams": [
                {"teamId": team, "players": keys} for team, keys in players.name(its).items()
            ],
        }
        for _, key, its in SQL.rows("of_recipient", recipient=recipient.pk)
    ]


@transaction.atomic
def erase(recipient: Recipient) -> None:
    for match_id, _, _ in SQL.rows("of_recipient", recipient=recipient.pk):
        schedule.lock(match_id)
        _count(match_id, -_withdraw(match_id, [recipient.pk]))
        teams.forget(match_id, [recipient.user_id])


def _rows(match: Match, entries: Mapping[int, Teams]) -> str:
    keys = set[str]().union(
        *(team for its_teams in entries.values() for team in its_teams.values())
    )
    number = players.number(match, keys).__getitem__
    rows = []
    # In key order, which is the order in which fan-outs read them.
    for recipient in sorted(entries):
        if numbered := {team: list(map(number, its)) for team, its in entries[recipient].items()}:
            everyone = orjson.dumps(list(set[int]().union(*numbered.values()))).decode()
            array = "{" + everyone[1:-1] + "}"
            rows.append({"recipient": recipient, "teams": numbered, "players": array})
    return orjson.dumps(rows).decode()


def _withdraw(match_id: int, recipients: list[int]) -> int:
    return SQL.run("withdraw", match=match_id, recipients=recipients) if recipients else 0


def _count(match_id: int, change: int) -> None:
    if change:
        Match.objects.filter(pk=match_id).update(entrants=F("entrants") + change)
