"""Publishes lineups, and starts the alert that follows from one."""

from collections.abc import Collection

from django.db import transaction
from django.utils import timezone

from matches import jobs, players, schedule, snapshots, team_sheets
from matches.models import Lineup, Match
from matches.team_sheets import Side, TeamSheet
from notifier.errors import Refusal
from notifier.sql import Statements

SQL = Statements(__file__)


def publish(
    match: Match, sides: list[Side], *, names: dict[str, str] | None = None, force: bool = False
) -> Lineup:
    """Publish a match's lineup. Only a change in who is absent sends anything."""
    sheet, names = TeamSheet.from_sides(sides), names or {}
    current = latest(match)
    if not force and not (current and current.sides == sides):
        _check_plausible(match, sides, sheet)
    players.number(match, sheet.present)
    present = _numbers(match, sheet.present)
    with transaction.atomic():
        match = schedule.lock(match.pk)
        current = latest(match)
        if current and (current.sides, current.names) == (sides, names):
            return current
        lineup = match.lineups.create(
            version=current.version + 1 if current else 1,
            sides=sides,
            names=names,
            playing=present,
            published_at=timezone.now(),
        )
        jobs.render_again(match)
        before = TeamSheet.from_sides(current.sides) if current else team_sheets.UNANNOUNCED
        if not sheet.has_the_absences_of(before):
            jobs.follow_lineup(match, is_complete=sheet.is_complete)
        snapshots.forget(match.key)
    return lineup


def latest(match: Match | int) -> Lineup | None:
    return Lineup.objects.filter(match=match).order_by("version").last()


def _numbers(match: Match, wanted: Collection[str]) -> list[int]:
    """Return the numbers of these players, however the entries spell them."""
    known = match.players.values_list("id", "key").iterator()
    return sorted(number for number, key in known if team_sheets.plain(key) in wanted)


def _check_plausible(match: Match, sides: list[Side], sheet: TeamSheet) -> None:
    """Refuse a lineup that looks like a feed's fault, or everyone would hear of absences."""
    for index, side in enumerate(sides):
        if side["playing"] == []:
            detail = "This side has no players. Until it is announced, send `playing: null`."
            raise Refusal("side_missing", detail, field=f"sides[{index}].playing")
    for index, side in enumerate(sides):
        others = [other for other in sides if other is not side]
        theirs = team_sheets.listed(others, "squad") | TeamSheet.from_sides(others).present
        if shared := team_sheets.listed([side], "squad") & theirs:
            detail = f"{min(shared)} is in this side's squad, and is listed for the other side too."
            raise Refusal("player_on_both_sides", detail, field=f"sides[{index}].squad")
    if not match.entrants or not (sheet.is_complete or sheet.left_out):
        return
    named = sheet.present
    if not sheet.is_complete:
        named |= team_sheets.listed(sides, "squad")
    known = _numbers(match, named)
    if not (known and SQL.rows("anyone_holds", match=match.pk, players=known)):
        detail = (
            "No team in this match holds any of these players, so the ids may be of another match "
            "or feed. If they are right, send `force: true`."
        )
        raise Refusal("lineup_matches_no_team", detail, field="sides")
