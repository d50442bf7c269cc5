"""Publishes lineups, and starts the alert that follows from one."""

from django.db import transaction
from django.utils import timezone

from matches import jobs, plausibility, players, schedule, snapshots, team_sheets
from matches.models import Lineup, Match
from matches.team_sheets import Side, TeamSheet


def publish(
    match: Match, sides: list[Side], *, names: dict[str, str] | None = None, force: bool = False
) -> Lineup:
    """Publish a match's lineup. Only a change in someone's place sends anything."""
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
        changed = {
            key
            for key in new.present
            for old in earlier
            if old.place(key) not in (None, new.place(key))
        }
        lineup = match.lineups.create(
            version=current.version + 1 if current else 1,
            sides=sides,
            names=names,
            playing=present,
            changed=players.numbers(match, changed.__contains__) if changed else [],
            published_at=timezone.now(),
        )
        jobs.render_again(match)
        if new != sheet(current):
            # The second side leaves nothing to wait for. A correction may be one of many.
            is_first = new.is_complete and not any(old.is_complete for old in earlier)
            jobs.follow_lineup(match, at_once=is_first)
        snapshots.forget(match.key)
    return lineup


def latest(match: Match | int) -> Lineup | None:
    return Lineup.objects.filter(match=match).order_by("version").last()


def sheet(lineup: Lineup | None) -> TeamSheet:
    return TeamSheet.from_sides(lineup.sides) if lineup else team_sheets.UNANNOUNCED
