"""Reads the histograms that `notifier.sending.latency` fills."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from math import inf

from notifier.codes import Priority
from notifier.runtime import redis_client
from notifier.sending.latency import BOUNDS, RECENT_MINUTES, key_of, minute_now


@dataclass(frozen=True)
class Histogram:
    counts: tuple[int, ...]
    seconds: float

    @property
    def count(self) -> int:
        return sum(self.counts)

    def percentile(self, percent: float) -> float | None:
        """Return an interpolated percentile in seconds, or None if nothing was sent."""
        rank, lower = self.count * percent / 100, 0.0
        for upper, count, so_far in zip(BOUNDS, self.counts, accumulate(self.counts), strict=True):
            if count and so_far >= rank:
                return lower if upper == inf else upper - (upper - lower) * (so_far - rank) / count
            lower = upper
        return None


def recent(priority: Priority) -> Histogram:
    """Return the histogram of the last five minutes. It may raise RedisError."""
    return _read(key_of(priority, minute_now() - ago) for ago in range(RECENT_MINUTES))


def total(priority: Priority) -> Histogram:
    """Return the histogram since Redis was last emptied. It may raise RedisError."""
    return _read([key_of(priority)])


def _read(keys: Iterable[str]) -> Histogram:
    pipeline = redis_client.client().pipeline(transaction=False)
    for key in keys:
        pipeline.hgetall(key)
    parts = pipeline.execute()
    return Histogram(
        counts=tuple(sum(int(part.get(str(bound), 0)) for part in parts) for bound in BOUNDS),
        seconds=sum(float(part.get("seconds", 0)) for part in parts),
    )
