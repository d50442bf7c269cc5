"""Heartbeats in Redis: which workers are alive, when the ticks last ran, and how cleanup went."""

from contextlib import suppress
from typing import cast

from django.conf import settings
from redis import RedisError

from notifier.runtime import redis_client

HEARTBEAT_SECONDS = 2
_SILENT_AFTER_SECONDS = 10


def announce(queue: str, worker: str, processes: int) -> None:
    with suppress(RedisError):
        redis = redis_client.client()
        now = _now()
        redis.zadd(f"workers:{queue}", {f"{processes} {worker}": now})
        redis.zremrangebyscore(f"workers:{queue}", 0, now - _SILENT_AFTER_SECONDS)


def withdraw(queue: str, worker: str, processes: int) -> None:
    with suppress(RedisError):
        redis_client.client().zrem(f"workers:{queue}", f"{processes} {worker}")


def workers(queue: str) -> dict[str, int]:
    """Return the live workers of a queue, on every machine, with their numbers of processes."""
    since = _now() - _SILENT_AFTER_SECONDS
    members = cast(
        list[str], redis_client.client().zrangebyscore(f"workers:{queue}", since, "+inf")
    )
    return {name: int(count) for count, name in (member.split(" ", 1) for member in members)}


def note_tick(task: str) -> None:
    with suppress(RedisError):
        redis_client.client().hset("ticks", task, str(_now()))


def tick_age() -> float | None:
    """Return the seconds since every tick task has succeeded, or None if one has yet to."""
    # Those who ask only read, so nothing else would move them off a primary that was demoted.
    redis_client.check_writable()
    times = cast(list[str], redis_client.client().hmget("ticks", settings.TICK_TASKS))
    now = _now()
    # A tick in the future is one from before the clock stepped back, and none has run since.
    return max(abs(now - float(time)) for time in times) if all(times) else None


def note_housekeeping(succeeded: bool) -> None:
    with suppress(RedisError):
        redis_client.client().set("housekeeping-failed", int(not succeeded))


def housekeeping_failed() -> bool:
    return redis_client.client().get("housekeeping-failed") == "1"


def _now() -> float:
    seconds, microseconds = redis_client.client().time()
    return seconds + microseconds / 1e6
