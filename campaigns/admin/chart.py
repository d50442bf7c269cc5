"""Turns a campaign's readings into bars of sends over time."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from campaigns.models import Reading

_MOST_BARS = 60
_FEWEST_BARS = 20
_ROUND_SECONDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400)


class Bar(NamedTuple):
    at: datetime
    sent: int
    percent: int


class Chart(NamedTuple):
    bars: list[Bar]
    seconds_each: int
    highest: int
    ends_at: datetime


def build(readings: Sequence[Reading]) -> Chart | None:
    if len(readings) < 2 or not readings[-1].sent:
        return None
    start = readings[0].at
    times = [(reading.at - start).total_seconds() for reading in readings]
    step = next((s for s in _ROUND_SECONDS if times[-1] / s <= _MOST_BARS), _ROUND_SECONDS[-1])

    def sent_by(seconds: float) -> int:
        later = bisect_right(times, seconds)
        if later == len(times):
            return readings[-1].sent
        before, after = readings[later - 1].sent, readings[later].sent
        share = (seconds - times[later - 1]) / (times[later] - times[later - 1])
        return round(before + (after - before) * share)

    count = max(_FEWEST_BARS, math.ceil(times[-1] / step))
    # A bounce takes someone off the sent again.
    sizes = [max(0, sent_by((n + 1) * step) - sent_by(n * step)) for n in range(count)]
    highest = max(1, *sizes)
    bars = [
        Bar(start + timedelta(seconds=n * step), size, math.ceil(100 * size / highest))
        for n, size in enumerate(sizes)
    ]
    return Chart(bars, step, highest, start + timedelta(seconds=count * step))
