"""Tries again for the people whom a match's messages failed."""

from django.db import transaction
from django.utils import timezone

from matches import jobs, progress, schedule
from matches.models import Match, MatchJob
from notifier.errors import Conflict


@transaction.atomic
def retry_failed(match_id: int) -> int:
    """Run each job that has failures again, for whoever is still owed.

    Return how many had failed.
    """
    match, now = schedule.lock(match_id), timezone.now()
    failing = failures(match)
    if not failing and match.cancelled:
        raise schedule.cancelled_error()
    if not failing and match.starts_at is None:
        raise Conflict("match_delayed", "This match has no start time. Give it one first.")
    if not failing and match.has_started(now):
        raise Conflict("match_started", "The match has started, so nothing more can go out.")
    for line in failing:
        jobs.run_again(match, MatchJob.Kind(line.job.kind), now)
    return sum(line.counts.retryable for line in failing)


def failures(match: Match) -> list[progress.Progress]:
    """Return the jobs that have failed for someone, and could still send."""
    is_on = match.starts_at and not match.cancelled
    return [
        line
        for line in progress.for_matches([match])[match.pk]
        if line.counts.retryable and not line.job.is_too_late(timezone.now())
        if is_on or line.job.kind == MatchJob.Kind.UPDATE
    ]
