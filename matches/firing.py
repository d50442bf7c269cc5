"""Fires the jobs that are due. The tick claims one with a lease; a task starts its fan-out."""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from matches import audiences, jobs, owed, schedule, variables
from matches.models import Match, MatchJob
from notifier.codes import Channel, FanoutState
from notifier.fanout import control
from notifier.models import Fanout, Notification, NotificationType
from notifier.runtime import waking
from notifier.runtime.pools import CONTROL

# A job's counts are those of the first of these that its type has.
CHANNELS = (Channel.PUSH, Channel.INBOX)
LEASE = timedelta(seconds=3)
# The share of the time left that an alert waits, at most, before it runs again.
FOLLOW_UP_AFTER = 0.75
# With the pause before it, an alert that follows changes is then out within a minute.
_LONGEST_FOLLOWING_WINDOW = 30

Kind, Status = MatchJob.Kind, MatchJob.Status


@transaction.atomic
def claim_due_jobs() -> None:
    now = timezone.now()
    due = Q(status=Status.SCHEDULED, fire_at__lte=now)
    lapsed = Q(status=Status.CLAIMED, leased_until__lt=now)
    reminding = _reminders_under_way(now).filter(match=OuterRef("match"))
    to_follow_up = Q(status=Status.FIRED, follow_up_by__isnull=False) & (
        Q(follow_up_by__lte=now) | ~Exists(reminding)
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
    now = timezone.now()
    if match.starts_at and match.starts_at > now:
        start = _start_reminder if job.kind == Kind.REMINDER else _start_alert
        start(job, match, match.starts_at, now)
        job.status = Status.FIRED
    else:
        job.status, job.follow_up_by = Status.EXPIRED, None
    job.leased_until, job.edits_only = None, False
    job.save()


def window(match: Match, fired_at: datetime, kind: str = Kind.REMINDER) -> float:
    """Return the seconds to spread a send over.

    Even the last person gets half the time left to change a team.
    """
    seconds_left = (match.starts_at - fired_at).total_seconds() if match.starts_at else 0
    seconds = max(0, min(match.window_seconds, seconds_left / 2))
    if kind == Kind.ALERT and match.follow_changes:
        return min(seconds, _LONGEST_FOLLOWING_WINDOW)
    return seconds


def _start_reminder(job: MatchJob, match: Match, starts_at: datetime, now: datetime) -> None:
    earlier = list(jobs.runs(job).select_related("notification"))
    data = variables.of_match(match)
    if job.fanout and not owed.needs_new_reminder(job.fanout.notification, earlier, match, now):
        notification = _revised(job.fanout.notification_id, starts_at, data)
    else:
        notification = _new_notification(job, starts_at, data, now)
    if earlier:
        control.revise(notification.pk, variable_names=list(variables.LATER_REMINDER_NAMES))
        control.write_off_failures(job.notifications)
    seconds_left = (starts_at - now).total_seconds()
    job.fanout = _start_runs(
        notification,
        audiences.ENTRANTS,
        {"match": match.pk, "is_first": not earlier, "seconds_left": seconds_left},
        now,
        window(match, now),
    )


def _start_alert(job: MatchJob, match: Match, starts_at: datetime, now: datetime) -> None:
    """Start a fan-out for each of the first, second and third alert that anyone can be owed.

    While a reminder is going out, the runs leave to it everyone whom it has yet to reach. It may
    skip some of them, or fail, so the alert then runs once more.
    """
    reminder = _reminders_under_way(now).filter(match=match).first()
    is_follow_up = job.follow_up_by is not None and (job.follow_up_by <= now or not reminder)
    edits_only = job.edits_only and not is_follow_up
    if is_follow_up or not job.follow_up_by:
        job.follow_up_by = now + (starts_at - now) * FOLLOW_UP_AFTER if reminder else None
    if reminder and not is_follow_up and not _began_before(reminder, job.fire_at or now):
        # Every reminder carries the news.
        return
    seconds = window(match, now, Kind.ALERT)
    notifications = _alerts(job, match, starts_at, now)
    if not edits_only:
        if job.fanout and job.fanout.state == FanoutState.RUNNING:
            # It takes over from a run that is under way, and keeps to that run's finish.
            spent = (now - job.fanout.starts_at).total_seconds()
            seconds = max(0, min(seconds, (job.fanout.window_seconds or 0) - spent))
        jobs.stop(job)
        control.write_off_failures(job.notifications)
    parameters = {
        "match": match.pk,
        "beside_reminder": bool(reminder),
        "edited_for": job.version if edits_only else None,
    }
    runs = [
        _start_runs(notification, audiences.ENTRANTS_WITH_ABSENT_PLAYERS, parameters, now, seconds)
        for notification in notifications
    ]
    if not edits_only or not job.fanout:
        job.fanout = runs[0]


def _start_runs(
    notification: Notification,
    audience: str,
    parameters: dict[str, Any],
    now: datetime,
    window_seconds: float,
) -> Fanout:
    """Start a fan-out on each channel, so that none waits for another, and return the first."""
    pace: dict[str, Any] = {"starts_at": now, "window_seconds": window_seconds}
    first, *_ = (
        control.start(notification, audience, parameters, channel=channel, **pace)
        for channel in notification.channels
    )
    return first


def channels_of(type: NotificationType) -> list[Channel]:
    return [channel for channel in CHANNELS if channel in type.channels]


def _alerts(job: MatchJob, match: Match, starts_at: datetime, now: datetime) -> list[Notification]:
    """Return the alerts' notifications.

    A person gets each once, so their number is the limit on alerts.
    """
    sent = Notification.objects.filter(pk__in=job.notifications).order_by("pk")
    job.notifications = [each.pk for each in sent if owed.still_counts(each.send_at, match, now)]
    data = variables.of_match(match)
    most = owed.MOST_ALERTS if match.follow_changes else 1
    alerts = [_revised(pk, starts_at, data) for pk in job.notifications[:most]]
    if len(alerts) < most:
        alerts.append(_new_notification(job, starts_at, data, now))
    return alerts


def _revised(notification: int, starts_at: datetime, data: dict[str, Any]) -> Notification:
    control.revise(
        notification, expires_at=starts_at, data=data, variable_names=list(variables.NAMES)
    )
    return Notification.objects.get(pk=notification)


def _new_notification(
    job: MatchJob, starts_at: datetime, data: dict[str, Any], now: datetime
) -> Notification:
    type = NotificationType.objects.get(key=job.kind)
    channel, *more_channels = channels_of(type)
    notification = control.create_notification(
        type,
        channel,
        more_channels=more_channels,
        send_at=now,
        expires_at=starts_at,
        origin={"matchId": job.match.key},
        data=data,
        variable_names=variables.NAMES,
    )
    job.notifications.append(notification.pk)
    return notification


def _began_before(reminder: MatchJob, moment: datetime) -> bool:
    return jobs.runs(reminder).filter(starts_at__lt=moment).exists()


def _reminders_under_way(now: datetime) -> QuerySet[MatchJob]:
    about_to_fire = Q(status__in=[Status.SCHEDULED, Status.CLAIMED], fire_at__lte=now)
    sending = Q(status=Status.FIRED, fanout__isnull=False, fanout__closed_at=None)
    paused = Q(kind__in=NotificationType.objects.filter(paused=True).values("key"))
    return MatchJob.objects.filter(about_to_fire | sending, ~paused, kind=Kind.REMINDER)
