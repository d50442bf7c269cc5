"""Fires the jobs that are due. The tick claims one with a lease; the planner marks it done."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from matches.models import MatchJob
from notifier import waking
from notifier.codes import Channel
from notifier.fanout import lifecycle
from notifier.models import Notification, NotificationType
from notifier.pools import CONTROL

LEASE = timedelta(seconds=3)


@transaction.atomic
def claim_due_jobs() -> None:
    now = timezone.now()
    free = Q(status=MatchJob.Status.SCHEDULED) | Q(
        status=MatchJob.Status.CLAIMED, leased_until__lt=now
    )
    for job in MatchJob.objects.select_for_update(skip_locked=True).filter(free, fire_at__lte=now):
        job.status, job.leased_until = MatchJob.Status.CLAIMED, now + LEASE
        job.save()
        waking.publish("matches.fire", job.pk, job.version, queue=CONTROL)


@transaction.atomic
def fire(job_id: int, version: int) -> None:
    claimed = MatchJob.objects.select_for_update().filter(status=MatchJob.Status.CLAIMED)
    job = claimed.filter(pk=job_id, version=version).first()
    if job is None:
        return
    match, now = job.match, timezone.now()
    if match.starts_at and match.starts_at > now:
        window = min(match.window_seconds, (match.starts_at - now).total_seconds() / 2)
        notification = _notification(job, match.starts_at)
        job.fanout = lifecycle.start(
            notification, "entrants", {"match": match.pk}, window_seconds=window
        )
        job.status = MatchJob.Status.DONE
    else:
        job.status = MatchJob.Status.EXPIRED
    job.save()


def _notification(job: MatchJob, starts_at: datetime) -> Notification:
    """A moved match keeps its notification, so that nobody is reminded twice."""
    if job.fanout:
        kept = Notification.objects.filter(pk=job.fanout.notification_id)
        kept.update(expires_at=starts_at, revision=F("revision") + 1)
        return kept.get()
    return lifecycle.create_notification(
        NotificationType.objects.get(key=job.kind),
        Channel.PUSH,
        expires_at=starts_at,
        origin={"matchId": job.match.key},
        data={"match": job.match.name, "match_id": job.match.key},
        fact_names=["minutes_left", "lineup_known", "absent_count", "teams_affected"],
    )
