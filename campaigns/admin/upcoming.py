"""The campaigns that are going out or still to go, by day."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from itertools import takewhile
from typing import Any

from django.db.models import DateTimeField
from django.db.models.functions import Cast, Coalesce
from django.utils import timezone

from campaigns.admin import page_context
from campaigns.models import Campaign, State
from campaigns.targeting import repeats
from notifier.admin import display

# For sorting the list, where it is near enough to read a local time as UTC.
START = Coalesce(
    "launched_at",
    "send_at",
    Cast("local_time", DateTimeField()),
    Cast("next_run_day", DateTimeField()),
)
_RUNS_AHEAD = timedelta(days=7)


def by_day() -> dict[date, list[dict[str, Any]]]:
    """Return the unfinished campaigns by day. Those that are started and overdue count as today's.

    A draft is shown only if it has a time, today or later.
    """
    now, days = timezone.make_naive(timezone.now()), defaultdict(list)
    unfinished = Campaign.objects.filter(ended_at=None).select_related("type")
    sends = [(campaign, send) for campaign in unfinished for send in _sends(campaign)]
    for campaign, send in sorted(sends, key=lambda pair: (_clock(pair[1]) or now, pair[0].pk)):
        clock = _clock(send)
        if campaign.state == State.DRAFT and not (clock and clock.date() >= now.date()):
            continue
        days[max(clock or now, now).date()].append(
            {
                "campaign": campaign,
                "link": display.link(campaign),
                "badge": page_context.state_badge(campaign),
                "start": page_context.start(send),
            }
        )
    return dict(days)


def _sends(campaign: Campaign) -> Iterator[Campaign]:
    """Yield the campaign itself or, for a series, its runs of the coming week."""
    if not campaign.repeat:
        yield campaign
        return
    last = timezone.localdate() + _RUNS_AHEAD
    for day in takewhile(lambda day: day <= last, repeats.upcoming_days(campaign)):
        yield repeats.on_day(campaign, day)


def _clock(campaign: Campaign) -> datetime | None:
    """Return a campaign's start as a wall clock shows it, in the site's zone or each person's."""
    if campaign.local_time:
        return datetime.fromisoformat(campaign.local_time)
    moment = campaign.launched_at or campaign.send_at
    return timezone.make_naive(moment) if moment else None
