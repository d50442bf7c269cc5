"""How a match's jobs stand, and when they should finish."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from django.utils import timezone

from matches import firing
from matches.audiences import Entrants
from matches.models import Match, MatchJob
from notifier import accounts
from notifier.codes import Channel, FanoutState, Priority
from notifier.fanout import counts
from notifier.fanout.counts import Counts
from notifier.models import Fanout
from notifier.sql import Statements

SQL = Statements(__file__)

STATUSES = ("waiting", "scheduled", "running", "finished", "cancelled", "expired")
_SAMPLE_SIZE = 200


@dataclass(frozen=True)
class Progress:
    job: MatchJob
    status: str
    counts: Counts
    expected_finish: datetime | None = None
    warning: str | None = None


def of(matches: Iterable[Match]) -> dict[int, list[Progress]]:
    """Each match's jobs, the reminder first, by the match's id."""
    by_id = {match.pk: match for match in matches}
    quotas, now = _Quotas(by_id), timezone.now()
    found: dict[int, list[Progress]] = {pk: [] for pk in by_id}
    for job in MatchJob.objects.filter(match__in=by_id).select_related("fanout").order_by("id"):
        job.match = by_id[job.match_id]
        status = _status(job, now)
        progress = Progress(job, status, _counts(job, status))
        if status in ("scheduled", "running"):
            progress = _forecast(progress, quotas.people_per_second(job.match_id), now)
        found[job.match_id].append(progress)
    return found


def _status(job: MatchJob, now: datetime) -> str:
    if job.status in (MatchJob.Status.SCHEDULED, MatchJob.Status.CLAIMED):
        if job.match.has_started(now):
            return "expired"
        return "running" if job.follow_up_by else "scheduled"
    if job.status != MatchJob.Status.FIRED:
        return job.status
    if job.follow_up_by:
        return "running"
    return FanoutState(job.fanout.state).code if job.fanout else "finished"


def _counts(job: MatchJob, status: str) -> Counts:
    people = _with_earlier_runs(job.fanout) if job.fanout else Counts()
    if job.kind == MatchJob.Kind.ALERT:
        return people
    if status == "scheduled":
        # Those whom a move cut off are still to be reminded.
        return replace(people, audience=max(people.audience, job.match.entrants), not_reached=0)
    if job.fanout and job.fanout.planned:
        return people
    # Until its chunks are cut, a reminder is meant for everyone who has entered.
    uncut = max(0, job.match.entrants - people.audience)
    missed = uncut if status in ("cancelled", "expired", "finished") else 0
    return replace(
        people, audience=people.audience + uncut, not_reached=people.not_reached + missed
    )


def _with_earlier_runs(run: Fanout) -> Counts:
    """A run leaves out those whom the earlier ones reached, and tries the others afresh."""
    people = counts.of([run.pk])
    if not run.parameters["except_reached"]:
        return people
    earlier = Fanout.objects.filter(notification=run.notification_id, pk__lt=run.pk)
    before = counts.of(earlier.values_list("pk", flat=True)).sent
    return replace(people, audience=people.audience + before, sent=people.sent + before)


def _forecast(progress: Progress, rate: float | None, now: datetime) -> Progress:
    job, match = progress.job, progress.job.match
    if job.fanout and progress.status == "running":
        began, window = job.fanout.starts_at, job.fanout.window_seconds or 0
        left = progress.counts.pending
        people = max(left, job.fanout.planned_size)
    else:
        began = max(now, job.fire_at or now)
        people = match.entrants if job.kind == MatchJob.Kind.REMINDER else progress.counts.audience
        left, window = max(0, people - progress.counts.sent), firing.window(match, began)
    if rate == 0:
        return replace(progress, warning="No push account is enabled for these people's devices.")
    spread = window if people > Entrants.unspread_up_to else 0
    finish = max(
        began + timedelta(seconds=spread),
        max(began, now) + timedelta(seconds=left / rate if rate else 0),
    )
    warning = None
    if rate:
        needs = f"At the push quota, {people:,} people take {people / rate:,.0f} s"
        if left and match.starts_at and finish > match.starts_at:
            warning = f"{needs}, so some will not be reached before the start."
        elif window and people / rate > window:
            warning = f"{needs}, which is longer than the window of {window:,.0f} s."
    return replace(progress, expected_finish=finish, warning=warning)


class _Quotas:
    """What the push accounts' rates allow, judged by the devices of a sample of entrants."""

    def __init__(self, matches: dict[int, Match]) -> None:
        self._matches = matches

    def people_per_second(self, match_id: int) -> float | None:
        """None if nobody in the sample has a device."""
        sampled = min(self._matches[match_id].entrants, _SAMPLE_SIZE)
        rates = [
            sum(account.rate for account in route) * sampled / devices
            for route, devices in self._devices[match_id].items()
        ]
        # Devices that no account carries fail at once, and hold nobody up.
        return min(filter(None, rates), default=0) if rates else None

    @cached_property
    def _devices(self) -> dict[int, Counter[tuple[accounts.LiveAccount, ...]]]:
        devices: dict[int, Counter[tuple[accounts.LiveAccount, ...]]] = defaultdict(Counter)
        sample = SQL.rows("sample_devices", matches=list(self._matches), limit=_SAMPLE_SIZE)
        for match_id, platform, app, count in sample:
            able = accounts.carrying(Channel.PUSH, Priority.TRANSACTIONAL, platform, app)
            devices[match_id][tuple(account for account in able if not account.disabled)] += count
        return devices
