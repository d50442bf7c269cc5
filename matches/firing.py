"""Fires the jobs that are due. The tick claims one with a lease; a task starts its fan-out."""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from matches import audiences, jobs, schedule
from matches.models import Match, MatchJob
from notifier.codes import Channel
from notifier.fanout import control
from notifier.models import Notification, NotificationType
from notifier.runtime import waking
from notifier.runtime.pools import CONTROL

LEASE = timedelta(seconds=3)
# The share of the time left that an alert waits, at most, before it runs again.
FOLLOW_UP_AFTER = 0.75

Kind, Status = MatchJob.Kind, MatchJob.Status


@transaction.atomic
def claim_due_jobs() -> None:
    now = timezone.now()
    due = Q(status=Status.SCHEDULED, fire_at__lte=now)
    lapsed = Q(status=Status.CLAIMED, leased_until__lt=now)
    busy = MatchJob.objects.filter(_under_way(now), match=OuterRef("match"))
    to_follow_up = Q(status=Status.FIRED, follow_up_by__isnull=False) & (
        Q(follow_up_by__lte=now) | ~Exists(busy)
    )
    free = MatchJob.objects.select_for_update(no_key=True, skip_locked=True)
    for job in [*free.filter(due | lapsed), *free.filter(to_follow_up)]:
        job.status, job.leased_until = Status.CLAIMED, now + LEASE
        job.save(update_fields=["status", "leased_until"])
        waking.publish("matches.fire", job.pk, job.version, queue=CONTROL)


@transaction.atomic
def fire(job_id: int, version: int) -> None:
    """Does nothing if the job has been moved or fired since it was claimed."""
    claimed = MatchJob.objects.filter(pk=job_id, version=version, status=Status.CLAIMED)
    if not (match_id := claimed.values_list("match", flat=True).first()):
        return
    match = schedule.lock(match_id)
    if not (job := claimed.select_for_update(no_key=True).first()):
        return
    now = timezone.now()
    if match.starts_at and match.starts_at > now:
        start = _start_reminder if job.kind == Kind.REMINDER else _start_alert
        start(job, match, match.starts_at, now)
        job.status = Status.FIRED
    else:
        job.status, job.follow_up_by = Status.EXPIRED, None
    job.leased_until = None
    job.save()


def window(match: Match, fired_at: datetime) -> float:
    """Seconds to spread over. Even the last person gets half the time left to change a team."""
    seconds_left = (match.starts_at - fired_at).total_seconds() if match.starts_at else 0
    return max(0, min(match.window_seconds, seconds_left / 2))


def _start_reminder(job: MatchJob, match: Match, starts_at: datetime, now: datetime) -> None:
    notification = _notification(job, match, starts_at, now)
    reached = _reached_by_earlier_runs(notification, now) + _reached_within_a_day(job, now)
    job.fanout = control.start(
        notification,
        audiences.ENTRANTS,
        {"match": match.pk, "except_reached": reached},
        starts_at=now,
        window_seconds=window(match, now),
    )


def _start_alert(job: MatchJob, match: Match, starts_at: datetime, now: datetime) -> None:
    """While a reminder is going out, the alert leaves to it everyone whom it has yet to reach.

    The reminder may skip some of them, or fail, so each such run is followed by another.
    """
    is_follow_up, seconds = job.follow_up_by is not None, window(match, now)
    if is_follow_up and job.fanout and not job.fanout.closed_at:
        # It takes over from a run that is under way, and keeps to that run's finish.
        spent = (now - job.fanout.starts_at).total_seconds()
        seconds = max(0, min(seconds, (job.fanout.window_seconds or 0) - spent))
        jobs.stop(job)
    beside_reminder = match.jobs.filter(_under_way(now), kind=Kind.REMINDER).exists()
    job.follow_up_by = now + (starts_at - now) * FOLLOW_UP_AFTER if beside_reminder else None
    if beside_reminder and not is_follow_up and not _reminded_anyone_before_the_lineup(match):
        return
    notification = _notification(job, match, starts_at, now)
    reached = _reached_by_earlier_runs(notification, now)
    job.fanout = control.start(
        notification,
        audiences.ENTRANTS_WITH_ABSENT_PLAYERS,
        {"match": match.pk, "except_reached": reached, "beside_reminder": beside_reminder},
        starts_at=now,
        window_seconds=seconds,
    )


def _notification(job: MatchJob, match: Match, starts_at: datetime, now: datetime) -> Notification:
    """The job's notification. It is used again for a day, so that nobody gets it twice."""
    data = {"match": match.name, "match_id": match.key}
    if job.fanout:
        if now - job.fanout.notification.send_at < audiences.ONE_DAY:
            control.revise(job.fanout.notification_id, expires_at=starts_at, data=data)
            return Notification.objects.get(pk=job.fanout.notification_id)
        job.earlier_notification = job.fanout.notification
    return control.create_notification(
        NotificationType.objects.get(key=job.kind),
        Channel.PUSH,
        send_at=now,
        expires_at=starts_at,
        origin={"matchId": match.key},
        data=data,
        fact_names=audiences.FACT_NAMES,
    )


def _reached_by_earlier_runs(notification: Notification, now: datetime) -> list[dict[str, Any]]:
    """Names the people whom earlier runs reached, for this run to leave out of pace and counts."""
    began = notification.send_at
    return [_reached(notification, began, now)] if began < now else []


def _reached_within_a_day(job: MatchJob, now: datetime) -> list[dict[str, Any]]:
    """Names the people whom the job's previous notification reached within the last day."""
    if earlier := job.earlier_notification:
        recent = earlier.fanouts.filter(starts_at__gt=now - audiences.ONE_DAY)
        if first := recent.order_by("starts_at").first():
            return [_reached(earlier, first.starts_at, now)]
    return []


def _reached(notification: Notification, since: datetime, until: datetime) -> dict[str, Any]:
    times = {"day": notification.day, "since": since, "until": until}
    return {"notification": notification.pk} | {name: at.isoformat() for name, at in times.items()}


def _reminded_anyone_before_the_lineup(match: Match) -> bool:
    """Whether the reminder began before the lineup. If not, it tells everyone the news itself."""
    published_at = match.lineups.latest("version").published_at
    begun = match.jobs.filter(kind=Kind.REMINDER, fanout__notification__send_at__lt=published_at)
    return begun.exists()


def _under_way(now: datetime) -> Q:
    about_to_fire = Q(status__in=[Status.SCHEDULED, Status.CLAIMED], fire_at__lte=now)
    sending = Q(status=Status.FIRED, fanout__isnull=False, fanout__closed_at=None)
    paused = Q(kind__in=NotificationType.objects.filter(paused=True).values("key"))
    return (about_to_fire | sending) & ~paused
