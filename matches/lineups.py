"""Publishes lineups, and starts the alert that follows from one."""

from typing import TypedDict

from django.db import transaction
from django.utils import timezone

from matches import jobs, players, schedule, snapshots
from matches.models import Lineup, Match
from notifier.errors import Refusal
from notifier.sql import Statements

SQL = Statements(__file__)


class Side(TypedDict):
    name: str
    playing: list[str]


def publish(match: Match, sides: list[Side], *, force: bool = False) -> Lineup:
    """Makes this the match's lineup. Only a change in who is playing sends anything."""
    keys = {player for side in sides for player in side["playing"]}
    current = latest(match)
    if not force and not (current and current.sides == sides):
        _check_plausible(match, sides, keys)
    playing = sorted(players.number(match, keys).values())
    with transaction.atomic():
        match = schedule.lock(match.pk)
        current = latest(match)
        if current and current.sides == sides:
            return current
        lineup = match.lineups.create(
            version=current.version + 1 if current else 1,
            sides=sides,
            playing=playing,
            published_at=timezone.now(),
        )
        if current is None or current.playing != playing:
            jobs.follow_lineup(match)
        snapshots.forget(match.key)
    return lineup


def latest(match: Match) -> Lineup | None:
    return match.lineups.order_by("version").last()


def _check_plausible(match: Match, sides: list[Side], keys: set[str]) -> None:
    """A fault in the feed must not tell everyone that their players are out."""
    for index, side in enumerate(sides):
        if not side["playing"]:
            detail = "This side has no players. If that is right, send `force: true`."
            raise Refusal("side_missing", detail, field=f"sides[{index}].playing")
    if not match.entrants:
        return
    known = list(players.known(match, keys).values())
    if not (known and SQL.rows("anyone_holds", match=match.pk, players=known)):
        detail = (
            "No team in this match holds any of these players, so the ids may be of another match "
            "or feed. If they are right, send `force: true`."
        )
        raise Refusal("lineup_matches_no_team", detail, field="sides")
