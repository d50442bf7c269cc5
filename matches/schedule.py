"""Creates and moves matches. A move changes one job row, however many people have entered."""

from datetime import timedelta
from typing import Any

from django.db import transaction

from matches.models import Match, MatchJob
from notifier.errors import NotFound
from notifier.fanout import lifecycle
from notifier.models import Fanout


def get(key: str) -> Match:
    try:
        return Match.objects.get(key=key)
    except Match.DoesNotExist:
        raise NotFound("unknown_match", "No match has this id.", field="matchId") from None


@transaction.atomic
def save(key: str, **fields: Any) -> Match:
    match, created = Match.objects.select_for_update(no_key=True).get_or_create(
        key=key, defaults=fields
    )
    before = (match.starts_at, match.cancelled, match.remind_before_seconds)
    for name, value in fields.items():
        setattr(match, name, value)
    match.save()
    if created or before != (match.starts_at, match.cancelled, match.remind_before_seconds):
        _reschedule(match)
    return match


def _reschedule(match: Match) -> None:
    job, _ = MatchJob.objects.select_for_update().get_or_create(
        match=match, kind=MatchJob.Kind.REMINDER
    )
    job.version += 1
    if match.starts_at and not match.cancelled:
        job.status = MatchJob.Status.SCHEDULED
        job.fire_at = match.starts_at - timedelta(seconds=match.remind_before_seconds)
    else:
        job.status, job.fire_at = MatchJob.Status.CANCELLED, None
    job.save()
    lifecycle.supersede(Fanout.objects.filter(pk=job.fanout_id or 0))
