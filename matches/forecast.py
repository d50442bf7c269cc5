"""Forecasts when a job should finish, and what stands in its way."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from matches import firing
from matches.audiences import Entrants
from matches.models import Match, MatchJob
from notifier import accounts
from notifier.codes import Channel, Priority
from notifier.fanout.counts import Counts
from notifier.sql import Statements

SQL = Statements(__file__)

_SAMPLE_SIZE = 200


class Forecast(NamedTuple):
    finish: datetime | None = None
    # What is wrong, in a few words and in a sentence.
    trouble: str | None = None
    warning: str | None = None


PAUSED = Forecast(None, "Type paused", "Its type is paused: nothing goes out until it is resumed.")
_NO_ACCOUNT = Forecast(
    None, "No push account", "No push account is enabled for these people's devices."
)


def for_job(
    job: MatchJob, running: bool, counts: Counts, rate: float | None, now: datetime
) -> Forecast:
    match = job.match
    if rate == 0:
        return _NO_ACCOUNT
    if job.fanout and running:
        began, window = job.fanout.starts_at, job.fanout.window_seconds or 0
        left = counts.pending
        people = max(left, job.fanout.planned_size)
    else:
        began = max(now, job.fire_at or now)
        people = match.entrants if job.kind == MatchJob.Kind.REMINDER else counts.audience
        left, window = max(0, people - counts.sent), firing.window(job, began)
    spread = window if people > Entrants.unspread_up_to else 0
    finish = max(
        began + timedelta(seconds=spread),
        max(began, now) + timedelta(seconds=left / rate if rate else 0),
    )
    warning = None
    if rate:
        needs = f"At the push quota, {people:,} people take {people / rate:,.0f} s"
        if left and match.starts_at and not match.cancelled and finish > match.starts_at:
            warning = f"{needs}, so some will not be reached before the start."
        elif window and people / rate > window:
            warning = f"{needs}, which is longer than the window of {window:,.0f} s."
    return Forecast(finish, warning and "Over quota", warning)


class Quotas:
    """The speed that the push accounts allow, judged by the devices of a sample of entrants."""

    def __init__(self, matches: dict[int, Match]) -> None:
        self._matches = matches

    def people_per_second(self, match_id: int) -> float | None:
        """Return how many entrants can be reached a second, or None if none has a device."""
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
