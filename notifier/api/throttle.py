"""Limits each key's requests a minute, across all processes."""

import time
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django_ratelimit.core import get_usage
from redis import RedisError
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from notifier.models import ApiKey

# A high limit is counted in blocks of requests, so that most of them never wait for Redis.
_BLOCKS_PER_LIMIT = 1000


@dataclass
class _Block:
    requests: int
    good_until: float


_in_hand: dict[int, _Block] = {}


class KeyThrottle(BaseThrottle):
    def allow_request(self, request: Request, view: Any) -> bool:
        key: ApiKey = view.key
        block = _in_hand.get(key.pk)
        if block and block.requests > 0 and time.time() < block.good_until:
            block.requests -= 1
            return True
        limit = key.requests_per_minute or settings.NOTIFIER_REQUESTS_PER_MINUTE
        size = max(1, limit // _BLOCKS_PER_LIMIT)
        allowed, self._seconds_left = draw(request, "api", key.pk, limit // size)
        if allowed:
            _in_hand[key.pk] = _Block(size - 1, time.time() + self._seconds_left)
        return allowed

    def wait(self) -> float:
        return self._seconds_left


def draw(request: Request, group: str, owner: int, per_minute: int) -> tuple[bool, int]:
    """Count one use against its owner's limit.

    Return whether it is allowed, and the seconds left in the minute.
    """
    try:
        usage = get_usage(
            request, group=group, key=lambda *_: str(owner), rate=(per_minute, 60), increment=True
        )
    except RedisError:
        usage = None
    # The limit only guards against abuse; it must not take intake down with Redis.
    if usage is None or usage["time_left"] < 0:
        return True, 60
    return not usage["should_limit"], usage["time_left"] + 1
