"""Creates and moves matches. A move changes its jobs' rows, however many people have entered."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from matches import jobs, snapshots
from matches.models import Match
from notifier.errors import Conflict, Invalid, NotFound

_NEEDED = {"name": "name", "starts_at": "startsAt"}
_TIMING = ("starts_at", "cancelled", "remind_before_seconds")


def get(key: str) -> Match:
    try:
        return Match.objects.get(key=key)
    except Match.DoesNotExist:
        raise _unknown() from None


def lock(match_id: int) -> Match:
    try:
        return Match.objects.select_for_update(no_key=True).get(pk=match_id)
    except Match.DoesNotExist:
        raise _unknown() from None


@transaction.atomic
def save(key: str, **fields: Any) -> Match:
    """Create a match, or change the fields given. Saving it unchanged disturbs nothing."""
    missing = [name for name in _NEEDED if name not in fields]
    if missing and not Match.objects.filter(key=key).exists():
        raise Invalid(_NEEDED[missing[0]], "A new match needs this.")
    match, created = Match.objects.select_for_update(no_key=True).get_or_create(
        key=key, defaults=fields
    )
    moved = any(fields[name] != getattr(match, name) for name in _TIMING if name in fields)
    begins_to_follow = fields.get("follow_changes") and not match.follow_changes
    for name, value in fields.items():
        setattr(match, name, value)
    match.changed_at = timezone.now()
    match.save()
    if created:
        snapshots.forget(key)
    if created or moved:
        jobs.follow_move(match)
    if begins_to_follow:
        jobs.catch_up(match)
    return match


@transaction.atomic
def move(match_id: int, starts_at: datetime | None) -> None:
    """Move a match for staff.

    It refuses a cancelled one, since their page may be older than that.
    """
    match = lock(match_id)
    if match.cancelled:
        raise cancelled_error()
    save(match.key, starts_at=starts_at)


def cancelled_error() -> Conflict:
    return Conflict("cancelled", "This match is cancelled. Undo that first.")


def _unknown() -> NotFound:
    return NotFound("unknown_match", "No match has this id.", field="matchId")
