"""Reports how far a campaign has got, from the fan-outs' counters and never from a delivery."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.utils import timezone

from campaigns.models import EMPTY_WAVE, Campaign, Reading, State, Wave
from notifier.codes import FanoutState
from notifier.exports import pages
from notifier.fanout import counts as fanout_counts
from notifier.fanout.counts import Counts
from notifier.models import Fanout

_FEWEST_SECONDS_APART = 1.5
_PACE_READINGS = 10
# By then cleanup has brought the totals up to date with the calls that were under way at the end.
_TOTALS_SETTLE_IN = timedelta(hours=1)


class WaveProgress(NamedTuple):
    wave: Wave
    state: str
    audience: int
    sent: int


def counts(campaign: Campaign) -> Counts:
    """Return a campaign's counts, with an estimate for those whom no fan-out has counted."""
    if campaign.repeat:
        return Counts()
    waves, fanouts = _waves(campaign)
    if campaign.totals and campaign.ended_at and not waves:
        return Counts(**campaign.totals)
    people = fanout_counts.total(fanouts) if fanouts else Counts()
    uncounted = sum(wave.expected_size for wave in waves if wave.fanout_id not in fanouts)
    if not waves:
        uncounted = campaign.expected_size
    elif not all(fanout.planned for fanout in fanouts.values()):
        counted = _by_fanout(fanouts)
        everyone = sum(_audience(wave, fanouts, counted) for wave in waves)
        uncounted = max(0, everyone - people.audience)
    ended = campaign.state in (State.FINISHED, State.CANCELLED)
    return replace(
        people,
        audience=people.audience + uncounted,
        not_reached=people.not_reached + (uncounted if ended else 0),
    )


def stored_totals(campaign: Campaign) -> Counts | None:
    """Return the totals stored at the last cleanup, if the campaign ended a while ago.

    Lists show these.
    """
    long_over = campaign.ended_at and campaign.ended_at < timezone.now() - _TOTALS_SETTLE_IN
    return Counts(**campaign.totals) if campaign.totals and long_over else None


def of_waves(campaign: Campaign) -> list[WaveProgress]:
    waves, fanouts = _waves(campaign)
    counted = _by_fanout(fanouts)
    lines = []
    for wave in waves:
        fanout = fanouts.get(wave.fanout_id or 0)
        audience, sent = _audience(wave, fanouts, counted), counted[wave.fanout_id]["sent"]
        lines.append(WaveProgress(wave, _state(campaign, fanout), audience, sent))
    return lines


def at_a_glance(campaigns: Sequence[Campaign]) -> dict[int, Counts]:
    """Return enough counts for each campaign's progress bar, in three queries."""
    found = {c.pk: totals for c in campaigns if (totals := stored_totals(c))}
    waves = list(Wave.objects.filter(campaign__in=[c.pk for c in campaigns if c.pk not in found]))
    fanouts = _fanouts(waves)
    counted, sums = _by_fanout(fanouts), defaultdict[int, Counter[str]](Counter)
    for wave in waves:
        audience = _audience(wave, fanouts, counted)
        sums[wave.campaign_id].update({**counted[wave.fanout_id], "audience": audience})
    for campaign in campaigns:
        people: dict[str, Any] = dict(sums[campaign.pk]) or {"audience": campaign.expected_size}
        found.setdefault(campaign.pk, Counts(**people))
    return found


def _by_fanout(fanouts: Iterable[int]) -> defaultdict[int | None, Counter[str]]:
    names = ("audience", "sent", "failed", "unknown", "skipped")
    counted = defaultdict[int | None, Counter[str]](Counter)
    for pk, people in fanout_counts.by_fanout(fanouts).items():
        counted[pk].update({name: getattr(people, name) for name in names})
    return counted


def _waves(campaign: Campaign) -> tuple[list[Wave], dict[int, Fanout]]:
    # A fan-out that is launched between the two reads is left for the next call.
    waves = list(campaign.waves.exclude(EMPTY_WAVE))
    return waves, _fanouts(waves)


def _fanouts(waves: list[Wave]) -> dict[int, Fanout]:
    launched = [wave.fanout_id for wave in waves if wave.fanout_id]
    return Fanout.objects.defer("parameters").in_bulk(launched)


def _audience(
    wave: Wave, fanouts: dict[int, Fanout], counted: defaultdict[int | None, Counter[str]]
) -> int:
    """Return a wave's size, as its estimate or its count.

    A sum would be wrong if planning ended in between.
    """
    fanout, in_chunks = fanouts.get(wave.fanout_id or 0), counted[wave.fanout_id]["audience"]
    return in_chunks if fanout and fanout.planned else max(in_chunks, wave.expected_size)


def _state(campaign: Campaign, fanout: Fanout | None) -> str:
    if fanout is None:
        if campaign.state == State.FINISHED:
            return FanoutState.EXPIRED.code
        return campaign.state if campaign.state == State.CANCELLED else State.SCHEDULED
    if fanout.state == FanoutState.RUNNING and campaign.state == State.PAUSED:
        return State.PAUSED
    return FanoutState(fanout.state).code


def take_reading(campaign: Campaign, people: Counts, *, always: bool = False) -> None:
    """Add a point to the campaign's chart.

    Points grow further apart, so a week needs about a thousand.
    """
    now, last = timezone.now(), campaign.readings.last()
    if last is None or campaign.launched_at is None:
        return
    apart = max(_FEWEST_SECONDS_APART, (now - campaign.launched_at).total_seconds() / 100)
    if always or (now - last.at).total_seconds() >= apart:
        campaign.readings.create(at=now, sent=people.sent, pending=people.pending)


def expected_finish(
    campaign: Campaign, people: Counts, readings: Sequence[Reading]
) -> datetime | None:
    """Estimate the finish from the pace of the latest readings.

    It is no sooner than the last wave.
    """
    if campaign.state != State.RUNNING or not readings:
        return None
    now = timezone.now()
    waiting = list(campaign.waves.filter(~EMPTY_WAVE, fanout=None, last_pass=False))
    finishes = [
        wave.starts_at + timedelta(seconds=campaign.window_seconds or 0) for wave in waiting
    ]
    since = readings[-_PACE_READINGS:][0]
    left = people.pending - sum(wave.expected_size for wave in waiting)
    if left > 0 and (done := since.pending - people.pending) > 0:
        finishes.append(now + min((now - since.at) / done, timedelta(days=365) / left) * left)
    return max(finishes, default=None)


def delivery_pages(campaign: Campaign) -> pages.Pages:
    """Return the pages of a campaign's deliveries. It raises at once if they are no longer kept."""
    if campaign.launched_at and not campaign.notification_id:
        raise pages.Gone
    return pages.of_audiences([campaign.send_id] if campaign.launched_at else [])
