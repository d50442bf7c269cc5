"""Records how long single notifications take from arrival or `sendAt` to a provider.

The histograms live in Redis, so that every worker on every machine adds to the same ones.
"""

import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from math import inf

from redis import RedisError

from notifier.codes import PendingKind, Priority
from notifier.providers.base import Outcome, Result
from notifier.runtime import redis_client
from notifier.sending.work import Attempt

# The upper bound of each bucket, in seconds.
BOUNDS = (0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 300, 1800, 7200, inf)
RECENT_MINUTES = 5


def observe(answers: Iterable[tuple[Attempt, Outcome]]) -> None:
    """Add accepted messages to the histograms, except fan-outs and fallbacks, which wait."""
    now, waits = time.time(), defaultdict(list)
    for attempt, outcome in answers:
        target = attempt.target
        if (
            not target.fanout
            and target.kind != PendingKind.FALLBACK
            and outcome.result is Result.ACCEPTED
        ):
            notification = target.notification
            waits[notification.type.priority].append(
                max(0.0, now - notification.send_at.timestamp())
            )
    for priority, seconds in waits.items():
        add(Priority(priority), seconds)


def add(priority: Priority, seconds: list[float]) -> None:
    total, this_minute = key_of(priority), key_of(priority, minute_now())
    pipeline = redis_client.client().pipeline(transaction=False)
    for key in (total, this_minute):
        for bucket, count in Counter(bisect_left(BOUNDS, wait) for wait in seconds).items():
            pipeline.hincrby(key, str(BOUNDS[bucket]), count)
        pipeline.hincrbyfloat(key, "seconds", sum(seconds))
    pipeline.expire(this_minute, (RECENT_MINUTES + 1) * 60)
    with suppress(RedisError):
        pipeline.execute()


def key_of(priority: Priority, minute: int | None = None) -> str:
    return f"latency:{priority.code}:{'total' if minute is None else minute}"


def minute_now() -> int:
    return int(time.time() // 60)
