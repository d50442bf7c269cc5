"""Tries again for the people whom a match's reminder or alert failed."""

from django.db import transaction
from django.utils import timezone

from matches import jobs, progress, schedule
from matches.models import MatchJob
from notifier.errors import Conflict


@transaction.atomic
def retry_failed(match_id: int) -> int:
    """Run each job that has failures again, for whoever is still owed.

    Return how many had failed.
    """
    match, now = schedule.lock(match_id), timezone.now()
    if match.cancelled:
        raise schedule.cancelled_error()
    if match.starts_at is None:
        raise Conflict("match_delayed", "This match has no start time. Give it one first.")
    if match.has_started(now):
        raise Conflict("match_started", "The match has started, so nothing more can go out.")
    failing = [line for line in progress.for_matches([match])[match.pk] if line.counts.retryable]
    for line in failing:
        jobs.run_again(match, MatchJob.Kind(line.job.kind), now)
    return sum(line.counts.retryable for line in failing)
