"""Publishes lineups, and starts the alert that follows from one."""

from django.db import transaction
from django.utils import timezone

from matches import jobs, plausibility, players, schedule, snapshots, team_sheets
from matches.models import Lineup, Match
from matches.team_sheets import Side, TeamSheet


def publish(
    match: Match, sides: list[Side], *, names: dict[str, str] | None = None, force: bool = False
) -> Lineup:
    """Publish a match's lineup. Only a change in who is absent or present sends anything."""
    new, names = TeamSheet.from_sides(sides), names or {}
    current = latest(match)
    if not force and not (current and current.sides == sides):
        plausibility.check(match, sides)
    players.number(match, new.present)
    present = players.numbers(match, new.present.__contains__)
    with transaction.atomic():
        match = schedule.lock(match.pk)
        current = latest(match)
        if current and (current.sides, current.names) == (sides, names):
            return current
        earlier = set(map(TeamSheet.from_sides, match.lineups.values_list("sides", flat=True)))
        restored = {key for key in new.present if any(old.is_absent(key) for old in earlier)}
        lineup = match.lineups.create(
            version=current.version + 1 if current else 1,
            sides=sides,
            names=names,
            playing=present,
            restored=players.numbers(match, restored.__contains__) if restored else [],
            published_at=timezone.now(),
        )
        jobs.render_again(match)
        before = sheet(current)
        if (new.present, new.left_out) != (before.present, before.left_out):
            # The second side leaves nothing to wait for. A correction may be one of many.
            is_first = new.is_complete and not any(old.is_complete for old in earlier)
            jobs.follow_lineup(match, at_once=is_first)
        snapshots.forget(match.key)
    return lineup


def latest(match: Match | int) -> Lineup | None:
    return Lineup.objects.filter(match=match).order_by("version").last()


def sheet(lineup: Lineup | None) -> TeamSheet:
    return TeamSheet.from_sides(lineup.sides) if lineup else team_sheets.UNANNOUNCED
