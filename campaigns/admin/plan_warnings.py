"""Warns of what would defeat a campaign's plan. No sentence varies with the clock alone."""

from collections.abc import Iterator
from datetime import datetime

from django.conf import settings
from django.utils import timezone

from campaigns.checking import estimates
from campaigns.models import Campaign
from campaigns.targeting import attributes, local_times
from campaigns.targeting.selection import Sample
from notifier.admin import display

_ZONES_NAMED = 3


def of_timing(campaign: Campaign, people: Sample) -> list[str]:
    """Return warnings about a campaign's timing. `people` are those who are still to get it."""
    now = timezone.now()
    if campaign.local_time:
        zones = sorted({zone or settings.TIME_ZONE for zone in attributes.zones(people.keys)})
        starts = {zone: local_times.instant(campaign.local_time, zone) for zone in zones}
        warnings = list(_of_waves(campaign, starts, people.exact))
        first_start = min(starts.values(), default=now)
    else:
        warnings, first_start = [], campaign.send_at or now
        if first_start < now and not campaign.launched_at:
            when = display.when(first_start)
            warnings.append(f"Its start, {when}, has passed, so it goes out at once.")
    return warnings + list(_of_pace(campaign, max(now, first_start), estimates.size(people)))


def _of_waves(campaign: Campaign, starts: dict[str, datetime], all_known: bool) -> Iterator[str]:
    now, deadline = timezone.now(), campaign.expires_at
    if not campaign.launched_at and (past := [zone for zone, at in starts.items() if at <= now]):
        yield f"Its time has passed in {_some(past)}, so people there get it at once."
    if deadline is None:
        return
    if late := [zone for zone, at in starts.items() if at >= deadline]:
        yield f"The deadline comes before its time in {_some(late)}, so people there get nothing."
    elif not all_known and local_times.last_instant(campaign.local_time or "") >= deadline:
        yield "The deadline comes before its time in the last zones, so anyone there gets nothing."


def _of_pace(campaign: Campaign, start: datetime, people: int) -> Iterator[str]:
    deadline = campaign.notification.expires_at if campaign.notification else campaign.expires_at
    rate = min(filter(None, [campaign.rate, estimates.account_rate(campaign)]), default=0)
    seconds = max(people / rate if rate else 0, campaign.window_seconds or 0)
    if deadline and seconds > (deadline - start).total_seconds():
        when = display.when(deadline)
        yield f"At its pace it cannot finish by the deadline, {when}, so some people get nothing."


def _some(zones: list[str]) -> str:
    more = len(zones) - _ZONES_NAMED
    return ", ".join(zones[:_ZONES_NAMED]) + (f" and {more} more" if more > 0 else "")
