"""Sets a job due whenever someone may have come to be owed a message.

The caller holds the match's lock.
"""

from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from matches.models import Match, MatchJob
from matches.owed import Start
from notifier.codes import FanoutState
from notifier.fanout import control
from notifier.models import Fanout

# How long an alert or an update gathers changes, so that they make one push.
GATHER = timedelta(seconds=20)

Kind, Status = MatchJob.Kind, MatchJob.Status


def follow_move(match: Match) -> None:
    render_again(match)
    lead = timedelta(seconds=match.remind_before_seconds)
    run_again(match, Kind.REMINDER, match.starts_at and match.starts_at - lead)
    alert = find(match, Kind.ALERT)
    if alert and not _has_told_everyone(alert):
        run_again(match, Kind.ALERT, _promised(alert) or timezone.now())
    update = find(match, Kind.UPDATE)
    if update or _has_given_another_start(match):
        run_again(match, Kind.UPDATE, _promised(update) or _after_gathering(match))


def follow_lineup(match: Match, *, at_once: bool) -> None:
    due = _promised(find(match, Kind.ALERT)) or _after_gathering(match)
    run_again(match, Kind.ALERT, timezone.now() if at_once else due)


def catch_up(match: Match) -> None:
    """Run the alert again for a match that now allows more of them."""
    if alert := find(match, Kind.ALERT):
        run_again(match, Kind.ALERT, _promised(alert) or timezone.now())


def version_for_edits(match: Match) -> int | None:
    """Return the version of the alert that will look at entries saved now, if one is to."""
    alert = find(match, Kind.ALERT)
    return alert.version + (alert.status == Status.FIRED) if alert else None


def follow_edits(match: Match) -> None:
    """Schedule an alert for edited entries.

    Fan-outs under way go on, and one yet to fire sees the edits.
    """
    alert = find(match, Kind.ALERT)
    if alert and alert.status == Status.FIRED:
        alert.edits_only = True
        _set(alert, match, _after_gathering(match))


def run_again(match: Match, kind: MatchJob.Kind, fire_at: datetime | None) -> None:
    """Stop a job's fan-outs, and schedule a new one over everyone."""
    job = find(match, kind) or MatchJob(match=match, kind=kind)
    job.edits_only, job.follow_up_by = False, None
    _set(job, match, fire_at)
    stop(job)
    if kind == Kind.REMINDER and job.status == Status.SCHEDULED:
        # Its next run may be hours away, and until then there is nothing to mend.
        control.write_off_failures(job.notifications)


def render_again(match: Match) -> None:
    """Hold back whatever has been rendered from what was true before, and is not yet claimed."""
    for notification in notifications(match):
        control.revise(notification)


def notifications(match: Match) -> list[int]:
    return sorted(pk for job in match.jobs.all() for pk in job.notifications)


def find(match: Match | int, kind: MatchJob.Kind) -> MatchJob | None:
    jobs = MatchJob.objects.select_related("fanout__notification")
    return jobs.filter(match=match, kind=kind).first()


def runs(job: MatchJob) -> QuerySet[Fanout]:
    return Fanout.objects.filter(notification__in=job.notifications)


def stop(job: MatchJob) -> None:
    """Stop a job's chunks and retries at their next claim."""
    control.supersede(runs(job))


def _set(job: MatchJob, match: Match, fire_at: datetime | None) -> None:
    job.version += 1
    job.match, job.fire_at, job.leased_until = match, None, None
    if job.kind != Kind.UPDATE and not Start.of(match).at:
        job.status = Status.CANCELLED if match.cancelled else Status.WAITING
    elif job.is_too_late(timezone.now()):
        job.status = Status.EXPIRED
    else:
        job.status, job.fire_at = Status.SCHEDULED, fire_at
    job.save()


def _after_gathering(match: Match) -> datetime:
    """Return when to stop gathering changes.

    Near the start, that is after a quarter of the time left.
    """
    now, starts_at = timezone.now(), Start.of(match).at
    return now + (min(GATHER, (starts_at - now) / 4) if starts_at else GATHER)


def _promised(job: MatchJob | None) -> datetime | None:
    """Return when a run over everyone is already due, which a stream of changes must not defer."""
    if job and job.fire_at and job.status == Status.SCHEDULED and not job.edits_only:
        return min(job.fire_at, _after_gathering(job.match))
    return None


def _has_given_another_start(match: Match) -> bool:
    sent = Fanout.objects.filter(notification__in=notifications(match))
    return not all(Start.given_by(run).is_near(Start.of(match)) for run in sent)


def _has_told_everyone(alert: MatchJob) -> bool:
    latest = runs(alert).filter(pk__gte=alert.fanout_id or 0)
    finished = not latest.exclude(state=FanoutState.FINISHED).exists()
    return alert.status == Status.FIRED and finished and alert.follow_up_by is None
