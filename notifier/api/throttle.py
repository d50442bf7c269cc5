"""Limits each key's requests a minute, across all processes."""

import threading
import time
from collections import Counter
from typing import Any

from django.conf import settings
from redis import RedisError
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from notifier import redis_client
from notifier.models import ApiKey

# A process draws this share of a limit at a time, so most requests never wait for Redis.
_DRAWS_PER_LIMIT = 1000

_lock = threading.Lock()
# Requests that this process may still serve, by key and minute.
_in_hand: Counter[tuple[int, int]] = Counter()


class KeyThrottle(BaseThrottle):
    def allow_request(self, request: Request, view: Any) -> bool:
        key: ApiKey = view.key
        minute = int(time.time() // 60)
        with _lock:
            if _in_hand[key.pk, minute]:
                _in_hand[key.pk, minute] -= 1
                return True
        if not (drawn := _draw(key, minute)):
            return False
        with _lock:
            for past in [held for held in _in_hand if held[1] < minute]:
                del _in_hand[past]
            _in_hand[key.pk, minute] += drawn - 1
        return True

    def wait(self) -> float:
        return 60 - time.time() % 60


def _draw(key: ApiKey, minute: int) -> int:
    limit = key.requests_per_minute or settings.NOTIFIER_REQUESTS_PER_MINUTE
    wanted, counter = max(1, limit // _DRAWS_PER_LIMIT), f"requests:{key.pk}:{minute}"
    pipeline = redis_client.client().pipeline()
    pipeline.incrby(counter, wanted)
    pipeline.expire(counter, 120)
    try:
        drawn_before = pipeline.execute()[0] - wanted
    except RedisError:
        # The limit only guards against abuse; it must not take intake down with Redis.
        return wanted
    return max(0, min(wanted, limit - drawn_before))
