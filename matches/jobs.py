"""Sets a match's jobs. The caller holds the match's lock."""

from datetime import datetime, timedelta

from django.utils import timezone

from matches.models import Match, MatchJob
from notifier.codes import FanoutState
from notifier.fanout import control
from notifier.models import Fanout


def follow_move(match: Match) -> None:
    lead = timedelta(seconds=match.remind_before_seconds)
    _set(match, MatchJob.Kind.REMINDER, match.starts_at and match.starts_at - lead)
    alert = find(match, MatchJob.Kind.ALERT)
    if alert and not _has_told_everyone(alert):
        _set(match, MatchJob.Kind.ALERT, timezone.now())


def follow_lineup(match: Match) -> None:
    # Reminders that are rendered but not yet claimed are rendered again, with the new counts.
    reminder = find(match, MatchJob.Kind.REMINDER)
    if reminder and reminder.fanout:
        control.revise(reminder.fanout.notification_id)
    _set(match, MatchJob.Kind.ALERT, timezone.now())


def find(match: Match | int, kind: MatchJob.Kind) -> MatchJob | None:
    jobs = MatchJob.objects.select_related("fanout__notification")
    return jobs.filter(match=match, kind=kind).first()


def stop(job: MatchJob) -> None:
    """Stops its chunks and retries at their next claim."""
    if job.fanout_id:
        control.supersede(Fanout.objects.filter(pk=job.fanout_id))


def _set(match: Match, kind: MatchJob.Kind, fire_at: datetime | None) -> None:
    job = find(match, kind) or MatchJob(match=match, kind=kind)
    job.version += 1
    job.fire_at = job.leased_until = job.follow_up_by = None
    if match.cancelled:
        job.status = MatchJob.Status.CANCELLED
    elif match.starts_at is None:
        job.status = MatchJob.Status.WAITING
    elif match.has_started(timezone.now()):
        job.status = MatchJob.Status.EXPIRED
    else:
        job.status, job.fire_at = MatchJob.Status.SCHEDULED, fire_at
    job.save()
    stop(job)


def _has_told_everyone(alert: MatchJob) -> bool:
    finished = alert.fanout is None or alert.fanout.state == FanoutState.FINISHED
    return alert.status == MatchJob.Status.FIRED and finished and alert.follow_up_by is None
