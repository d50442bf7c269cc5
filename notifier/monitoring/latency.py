"""How long single notifications take from being due to being taken by a provider.

The histograms live in Redis, so that every worker on every machine adds to the same ones.
"""

import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from math import inf

from redis import RedisError

from notifier import redis_client
from notifier.codes import Priority
from notifier.providers.base import Outcome, Result
from notifier.sending.work import Attempt

# The upper bound of each bucket, in seconds.
BOUNDS = (0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 300, 1800, 7200, inf)
RECENT_MINUTES = 5


@dataclass(frozen=True)
class Histogram:
    counts: tuple[int, ...]
    seconds: float

    @property
    def count(self) -> int:
        return sum(self.counts)

    def percentile(self, percent: float) -> float | None:
        """In seconds, interpolated within its bucket. None if nothing was sent."""
        rank, lower = self.count * percent / 100, 0.0
        for upper, count, so_far in zip(BOUNDS, self.counts, accumulate(self.counts), strict=True):
            if count and so_far >= rank:
                return lower if upper == inf else upper - (upper - lower) * (so_far - rank) / count
            lower = upper
        return None


def observe(answers: Iterable[tuple[Attempt, Outcome]]) -> None:
    """Fan-outs and fallbacks are left out: they wait on purpose."""
    now, waits = time.time(), defaultdict(list)
    for attempt, outcome in answers:
        target = attempt.target
        if not target.fanout and not target.fallback and outcome.result is Result.ACCEPTED:
            notification = target.notification
            since = max(notification.created_at, notification.send_at)
            waits[notification.type.priority].append(max(0.0, now - since.timestamp()))
    for priority, seconds in waits.items():
        add(Priority(priority), seconds)


def add(priority: Priority, seconds: list[float]) -> None:
    total, this_minute = _key(priority), _key(priority, _minute())
    pipeline = redis_client.client().pipeline(transaction=False)
    for key in (total, this_minute):
        for bucket, count in Counter(bisect_left(BOUNDS, wait) for wait in seconds).items():
            pipeline.hincrby(key, str(BOUNDS[bucket]), count)
        pipeline.hincrbyfloat(key, "seconds", sum(seconds))
    pipeline.expire(this_minute, (RECENT_MINUTES + 1) * 60)
    with suppress(RedisError):
        pipeline.execute()


def recent(priority: Priority) -> Histogram:
    """The last five minutes. Raises RedisError."""
    return _read(_key(priority, _minute() - ago) for ago in range(RECENT_MINUTES))


def total(priority: Priority) -> Histogram:
    """Everything since Redis was last emptied. Raises RedisError."""
    return _read([_key(priority)])


def _read(keys: Iterable[str]) -> Histogram:
    pipeline = redis_client.client().pipeline(transaction=False)
    for key in keys:
        pipeline.hgetall(key)
    parts = pipeline.execute()
    return Histogram(
        counts=tuple(sum(int(part.get(str(bound), 0)) for part in parts) for bound in BOUNDS),
        seconds=sum(float(part.get("seconds", 0)) for part in parts),
    )


def _key(priority: Priority, minute: int | None = None) -> str:
    return f"latency:{priority.code}:{'total' if minute is None else minute}"


def _minute() -> int:
    return int(time.time() // 60)
