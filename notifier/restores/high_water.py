"""How far the database has been seen to come, kept where a restore does not reach.

Redis has the newest tick and each sequence's last value. Each process also remembers the newest
tick that it has read, which serves while Redis is away or empty.
"""

import time
from contextlib import suppress
from typing import cast

import orjson
from redis import RedisError

from notifier.runtime import redis_client

_KEY = "high-water"
# Every new connection asks, and each would wait for a Redis that is frozen.
_REDIS_REST_SECONDS = 5

_remembered_tick = 0
_redis_rests_until = 0.0


def newest_tick(*, ask_redis: bool) -> int:
    return max(_remembered_tick, int(_get("tick") or 0) if ask_redis else 0)


def last_values() -> dict[str, int]:
    """Return each sequence's value at the newest tick, if Redis has them."""
    return orjson.loads(_get("sequences") or "{}")


def remember(tick: int) -> None:
    global _remembered_tick
    _remembered_tick = max(_remembered_tick, tick)


def publish(tick: int, last_values: dict[str, int]) -> None:
    remember(tick)
    # A tick that could not be compared with Redis's must not replace it.
    if time.monotonic() >= _redis_rests_until:
        with suppress(RedisError):
            marks = {"tick": tick, "sequences": orjson.dumps(last_values)}
            redis_client.client().hset(_KEY, mapping=marks)  # type: ignore[arg-type]


def _get(field: str) -> str | None:
    global _redis_rests_until
    if time.monotonic() < _redis_rests_until:
        return None
    try:
        return cast(str | None, redis_client.client().hget(_KEY, field))
    except RedisError:
        _redis_rests_until = time.monotonic() + _REDIS_REST_SECONDS
        return None
