"""Reports the progress of a match's jobs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from django.utils import timezone

from matches import firing, forecast, owed
from matches.forecast import Forecast
from matches.models import Match, MatchJob
from notifier.codes import Channel, FanoutState
from notifier.fanout import counts
from notifier.fanout.counts import Counts
from notifier.models import Fanout, NotificationType

STATUSES = ("waiting", "scheduled", "running", "finished", "cancelled", "expired")


@dataclass(frozen=True)
class Progress:
    job: MatchJob
    status: str
    counts: Counts
    expected_finish: datetime | None = None
    trouble: str | None = None
    warning: str | None = None


def for_matches(matches: Iterable[Match]) -> dict[int, list[Progress]]:
    """Return each match's jobs, the reminder first, by the match's id."""
    by_id = {match.pk: match for match in matches}
    quotas, now = forecast.Quotas(by_id), timezone.now()
    types = NotificationType.objects.in_bulk(MatchJob.Kind.values, field_name="key")
    jobs = MatchJob.objects.filter(match__in=by_id).select_related("fanout").order_by("id")
    notifications = [pk for job in jobs for pk in job.notifications]
    all_runs = Fanout.objects.filter(notification__in=notifications)
    found: dict[int, list[Progress]] = {pk: [] for pk in by_id}
    for job in jobs:
        job.match = by_id[job.match_id]
        runs = [run for run in all_runs if run.notification_id in job.notifications]
        status = _status(job, runs, now)
        runs = [run for run in runs if job.fanout and run.channel == job.fanout.channel]
        is_reminder = job.kind == MatchJob.Kind.REMINDER
        people = _reminder_counts(job, runs, status, now) if is_reminder else _tally(job, runs)
        outlook = Forecast()
        if status in ("scheduled", "running") and types[job.kind].paused:
            outlook = forecast.PAUSED
        elif status in ("scheduled", "running"):
            by_push = Channel.PUSH in firing.channels_of(types[job.kind])
            rate = quotas.people_per_second(job.match_id) if by_push else None
            outlook = forecast.for_job(job, status == "running", people, rate, now)
        found[job.match_id].append(Progress(job, status, people, *outlook))
    return found


def _status(job: MatchJob, runs: Sequence[Fanout], now: datetime) -> str:
    is_running = job.follow_up_by or any(run.state == FanoutState.RUNNING for run in runs)
    if job.status in (MatchJob.Status.SCHEDULED, MatchJob.Status.CLAIMED):
        if job.is_too_late(now):
            return "expired"
        return "running" if is_running else "scheduled"
    if job.status != MatchJob.Status.FIRED:
        return job.status
    if is_running:
        return "running"
    # A run that was cut short says more than those that finished.
    states = (run.state for run in runs if run.pk >= (job.fanout_id or 0))
    return FanoutState(max(states, default=FanoutState.FINISHED)).code


def _reminder_counts(job: MatchJob, runs: Sequence[Fanout], status: str, now: datetime) -> Counts:
    match, latest = job.match, job.fanout
    its_runs = [run for run in runs if latest and run.notification_id == latest.notification_id]
    # A new reminder leaves out those whose old one still holds. They stay in the counts.
    left_out = latest.parameters["leaves_out"] if latest else ()
    kept = [run for run in runs if run not in its_runs and run.pk in left_out]
    if status == "scheduled":
        # The run to come tries for everyone who is owed a reminder by then.
        standing = owed.still_valid(its_runs + kept, max(now, job.fire_at or now))
        told = counts.total(standing) if standing else Counts()
        audience = max(match.entrants, told.sent + told.unknown)
        return Counts(audience, sent=told.sent, unknown=told.unknown)
    people = _tally(job, its_runs)
    if kept:
        told = counts.total(run.pk for run in kept)
        people = replace(
            people,
            audience=people.audience + told.sent + told.unknown,
            sent=people.sent + told.sent,
            unknown=people.unknown + told.unknown,
        )
    if latest and latest.planned:
        return people
    # Until its chunks are cut, a reminder is meant for everyone who has entered.
    uncut = max(0, match.entrants - people.audience)
    missed = uncut if status in ("cancelled", "expired", "finished") else 0
    return replace(
        people, audience=people.audience + uncut, not_reached=people.not_reached + missed
    )


def _tally(job: MatchJob, runs: Sequence[Fanout]) -> Counts:
    """Add up fan-outs, of which each counts the people whose best delivery it made."""
    latest = [run for run in runs if run.pk >= (job.fanout_id or 0)]
    people = counts.total(run.pk for run in latest) if latest else Counts()
    if len(latest) == len(runs):
        return people
    before = counts.total(run.pk for run in runs if run not in latest)
    over_everyone = [run for run in latest if not run.parameters.get("edited_for")]
    if any(run.state != FanoutState.FINISHED for run in over_everyone):
        # Those whom the earlier runs missed are among the people that the latest has yet to try.
        before = Counts(sent=before.sent, unknown=before.unknown)
    return Counts(
        audience=people.audience + before.sent + before.failed + before.unknown + before.skipped,
        sent=people.sent + before.sent,
        failed=people.failed + before.failed,
        unknown=people.unknown + before.unknown,
        skipped=people.skipped + before.skipped,
        not_reached=people.not_reached,
        reasons=dict((Counter(people.reasons) + Counter(before.reasons)).most_common()),
    )
