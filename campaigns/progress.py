"""How far a campaign has got. It reads the fan-outs' counters, and never a delivery."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from campaigns.models import Campaign, Reading, State, Wave
from notifier.codes import FanoutState
from notifier.fanout import counts as fanout_counts
from notifier.fanout.counts import Counts
from notifier.models import Fanout
from notifier.sql import Statements

SQL = Statements("campaigns", "campaigns")

_FEWEST_SECONDS_APART = 1.5
_PACE_READINGS = 10


class WaveProgress(NamedTuple):
    wave: Wave
    state: str
    audience: int
    sent: int


def counts(campaign: Campaign) -> Counts:
    """People whom no fan-out has counted yet are there by estimate."""
    waves, fanouts = _waves(campaign)
    if campaign.totals and campaign.ended_at and not fanouts:
        return Counts(**campaign.totals)
    people = fanout_counts.of(fanouts) if fanouts else Counts()
    uncounted = sum(_uncounted(wave, fanouts.get(wave.fanout_id or 0)) for wave in waves)
    uncounted = uncounted if waves else campaign.expected_size
    ended = campaign.state in (State.FINISHED, State.CANCELLED)
    return replace(
        people,
        audience=people.audience + uncounted,
        not_reached=people.not_reached + (uncounted if ended else 0),
    )


def of_waves(campaign: Campaign) -> list[WaveProgress]:
    waves, fanouts = _waves(campaign)
    counted = {row[0]: row[1:] for row in SQL.rows("by_fanout", fanouts=list(fanouts))}
    lines = []
    for wave in waves:
        fanout = fanouts.get(wave.fanout_id or 0)
        audience, sent = counted.get(wave.fanout_id, (0, 0))
        audience += _uncounted(wave, fanout)
        lines.append(WaveProgress(wave, _state(campaign, fanout), audience, sent))
    return lines


def _waves(campaign: Campaign) -> tuple[list[Wave], dict[int, Fanout]]:
    # A fan-out that is launched between the two reads is left for the next call.
    waves = list(campaign.waves.all())
    launched = [wave.fanout_id for wave in waves if wave.fanout_id]
    return waves, Fanout.objects.defer("parameters").in_bulk(launched)


def _uncounted(wave: Wave, fanout: Fanout | None) -> int:
    if fanout is None:
        return wave.expected_size
    return 0 if fanout.planned else max(0, wave.expected_size - fanout.planned_size)


def _state(campaign: Campaign, fanout: Fanout | None) -> str:
    if fanout is None:
        if campaign.state == State.FINISHED:
            return FanoutState.EXPIRED.code
        return campaign.state if campaign.state == State.CANCELLED else State.SCHEDULED
    if fanout.state == FanoutState.RUNNING and campaign.state == State.PAUSED:
        return State.PAUSED
    return FanoutState(fanout.state).code


def take_reading(campaign: Campaign, people: Counts, *, final: bool = False) -> None:
    """Readings grow further apart with the campaign's age, so a week needs about a thousand."""
    now, last = timezone.now(), campaign.readings.last()
    if last is None or campaign.launched_at is None:
        return
    apart = max(_FEWEST_SECONDS_APART, (now - campaign.launched_at).total_seconds() / 100)
    if final or (now - last.at).total_seconds() >= apart:
        campaign.readings.create(at=now, sent=people.sent, pending=people.pending)


def expected_finish(
    campaign: Campaign, people: Counts, readings: Sequence[Reading]
) -> datetime | None:
    """At the pace of its latest readings, and no sooner than its last wave."""
    if campaign.state != State.RUNNING or not readings:
        return None
    now = timezone.now()
    waiting = list(campaign.waves.filter(fanout=None, last_pass=False))
    finishes = [
        wave.starts_at + timedelta(seconds=campaign.window_seconds or 0) for wave in waiting
    ]
    since = readings[-_PACE_READINGS:][0]
    left = people.pending - sum(wave.expected_size for wave in waiting)
    if left > 0 and (done := since.pending - people.pending) > 0:
        finishes.append(now + min((now - since.at) / done, timedelta(days=365) / left) * left)
    return max(finishes, default=None)
