"""Fires the jobs that are due. The tick claims one with a lease; a task starts its fan-out."""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from matches import audiences, jobs, owed, schedule, variables
from matches.models import MatchJob
from matches.owed import Start
from notifier.codes import Channel, FanoutState
from notifier.fanout import control
from notifier.models import Fanout, Notification, NotificationType
from notifier.runtime import waking
from notifier.runtime.pools import CONTROL

# A job's counts are those of the first of these that its type has.
CHANNELS = (Channel.PUSH, Channel.INBOX)
LEASE = timedelta(seconds=3)
# The share of the time left that an alert or an update waits, at most, before it runs again.
FOLLOW_UP_AFTER = 0.75
# With the gathering before it, an alert or an update is then out within a minute.
_LONGEST_NEWS_WINDOW = 20

Kind, Status = MatchJob.Kind, MatchJob.Status


@transaction.atomic
def claim_due_jobs() -> None:
    now = timezone.now()
    due = Q(status=Status.SCHEDULED, fire_at__lte=now)
    lapsed = Q(status=Status.CLAIMED, leased_until__lt=now)
    ahead = _under_way(now).filter(match=OuterRef("match")).exclude(kind=OuterRef("kind"))
    to_follow_up = Q(status=Status.FIRED, follow_up_by__isnull=False) & (
        Q(follow_up_by__lte=now) | ~Exists(ahead)
    )
    free = MatchJob.objects.select_for_update(no_key=True, skip_locked=True)
    for job in [*free.filter(due | lapsed), *free.filter(to_follow_up)]:
        job.status, job.leased_until = Status.CLAIMED, now + LEASE
        job.save(update_fields=["status", "leased_until"])
        waking.publish("matches.fire", job.pk, job.version, queue=CONTROL)


@transaction.atomic
def fire(job_id: int, version: int) -> None:
    """Start a claimed job's fan-outs, unless it has been moved or fired since it was claimed."""
    claimed = MatchJob.objects.filter(pk=job_id, version=version, status=Status.CLAIMED)
    if not (match_id := claimed.values_list("match", flat=True).first()):
        return
    match = schedule.lock(match_id)
    if not (job := claimed.select_for_update(no_key=True).first()):
        return
    job.match, now = match, timezone.now()
    if job.is_too_late(now):
        job.status, job.follow_up_by = Status.EXPIRED, None
    else:
        start = _start_reminder if job.kind == Kind.REMINDER else _start_news
        start(job, now)
        job.status = Status.FIRED
    job.leased_until, job.edits_only = None, False
    job.save()


def window(job: MatchJob, fired_at: datetime) -> float:
    """Return the seconds to spread a send over.

    Even the last person gets half the time left to change a team.
    """
    limits: list[float] = [job.match.window_seconds]
    if starts_at := Start.of(job.match).at:
        limits.append(max(0, (starts_at - fired_at).total_seconds() / 2))
    if job.kind != Kind.REMINDER:
        limits.append(_LONGEST_NEWS_WINDOW)
    return min(limits)


def channels_of(type: NotificationType) -> list[Channel]:
    return [channel for channel in CHANNELS if channel in type.channels]


def _start_reminder(job: MatchJob, now: datetime) -> None:
    earlier = list(jobs.runs(job))
    standing = owed.still_valid(earlier, now)
    latest = job.fanout.notification_id if job.fanout else None
    # A person gets a notification once, so those who are to be reminded again need a new one.
    if latest and all(run.pk in standing for run in earlier if run.notification_id == latest):
        notification = _revised(job, latest)
    else:
        notification = _new_notification(job, now)
    if earlier:
        control.write_off_failures(job.notifications)
    parameters = {"leaves_out": sorted(standing)}
    job.fanout = _start_runs(job, notification, parameters, now, window(job, now))


def _start_news(job: MatchJob, now: datetime) -> None:
    """Start an alert's or an update's fan-outs.

    A reminder carries the news of both, and an alert that of an update. While one of those is going
    out, the runs leave to it everyone whom it has yet to reach. It may skip some of them, or fail,
    so the job then runs once more.
    """
    starts_at = Start.of(job.match).at
    others = _under_way(now).filter(match=job.match).exclude(kind=job.kind) if starts_at else ()
    ahead = {other.kind: other for other in others}
    is_follow_up = job.follow_up_by is not None and (job.follow_up_by <= now or not ahead)
    edits_only = job.edits_only and not is_follow_up
    if is_follow_up or not job.follow_up_by:
        wait = (starts_at - now) * FOLLOW_UP_AFTER if starts_at and ahead else None
        job.follow_up_by = now + wait if wait else None
    reminder = ahead.get(Kind.REMINDER)
    if reminder and not is_follow_up and not _began_before(reminder, job.fire_at or now):
        # Every reminder carries the news.
        return
    seconds = window(job, now)
    if not edits_only:
        if job.fanout and job.fanout.state == FanoutState.RUNNING:
            # It takes over from a run that is under way, and keeps to that run's finish.
            spent = (now - job.fanout.starts_at).total_seconds()
            seconds = max(0, min(seconds, (job.fanout.window_seconds or 0) - spent))
        jobs.stop(job)
        control.write_off_failures(job.notifications)
    parameters = {
        "version": job.version,
        "beside": list(ahead),
        "edited_for": job.version if edits_only else None,
    }
    notifications = _alerts(job, now) if job.kind == Kind.ALERT else [_update(job, now)]
    runs = [_start_runs(job, each, parameters, now, seconds) for each in notifications]
    if not edits_only or not job.fanout:
        job.fanout = runs[0]


def _alerts(job: MatchJob, now: datetime) -> list[Notification]:
    """Return the notifications of the first alert, the second and so on, as far as any is owed."""
    alerts = [_revised(job, pk) for pk in job.notifications]
    if not alerts or control.has_tried_anyone(alerts[-1].pk):
        alerts.append(_new_notification(job, now))
    return alerts


def _update(job: MatchJob, now: datetime) -> Notification:
    """Return the notification of this change of the start, which a follow-up shares."""
    if job.fanout and job.fanout.parameters["version"] == job.version:
        return job.fanout.notification
    return _new_notification(job, now)


def _start_runs(
    job: MatchJob,
    notification: Notification,
    parameters: dict[str, Any],
    now: datetime,
    window_seconds: float,
) -> Fanout:
    """Start a fan-out on each channel, so that none waits for another, and return the first."""
    first, *_ = (
        control.start(
            notification,
            audiences.NAMES[job.kind],
            {"match": job.match_id, **Start.of(job.match).as_parameters(now), **parameters},
            channel=channel,
            starts_at=now,
            window_seconds=window_seconds,
            urgent=job.kind == Kind.ALERT,
        )
        for channel in notification.channels
    )
    return first


def _revised(job: MatchJob, notification: int) -> Notification:
    control.revise(notification, expires_at=job.match.starts_at, data=variables.shared(job))
    return Notification.objects.get(pk=notification)


def _new_notification(job: MatchJob, now: datetime) -> Notification:
    type = NotificationType.objects.get(key=job.kind)
    channel, *more_channels = channels_of(type)
    notification = control.create_notification(
        type,
        channel,
        more_channels=more_channels,
        send_at=now,
        expires_at=Start.of(job.match).at or now + timedelta(seconds=type.ttl_seconds),
        origin={"matchId": job.match.key},
        data=variables.shared(job),
        variable_names=variables.personal(job.kind),
    )
    job.notifications.append(notification.pk)
    return notification


def _began_before(reminder: MatchJob, moment: datetime) -> bool:
    return jobs.runs(reminder).filter(starts_at__lt=moment).exists()


def _under_way(now: datetime) -> QuerySet[MatchJob]:
    """Return the reminders and alerts that are going out, or are about to."""
    is_set = Q(status__in=[Status.SCHEDULED, Status.CLAIMED])
    # An alert is never more than a few seconds off.
    about_to_fire = is_set & (Q(fire_at__lte=now) | Q(kind=Kind.ALERT))
    still_open = Fanout.objects.filter(closed_at=None).values("notification")
    sending = Q(status=Status.FIRED, notifications__overlap=still_open)
    paused = Q(kind__in=NotificationType.objects.filter(paused=True).values("key"))
    return MatchJob.objects.filter(about_to_fire | sending, ~paused).exclude(kind=Kind.UPDATE)
