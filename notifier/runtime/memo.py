"""Keeps a few much-read values in each process's memory, and notices a change within a second.

Each value has a random stamp in Redis, which a writer deletes. A process looks at the stamp a few
times a second, and asks the database only when it differs.
"""

import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from django.db import transaction
from redis import RedisError

from notifier.runtime import redis_client

T = TypeVar("T")

CHECK_SECONDS = 0.25
# Bounds how long a change goes unseen if its writer could not reach Redis.
STAMP_SECONDS = 30
_MAX_KEYS = 2000
_REDIS_REST_SECONDS = 5


class _Copy(NamedTuple, Generic[T]):
    value: T
    stamp: str | None
    checked_at: float


@dataclass
class _Slot(Generic[T]):
    copy: _Copy[T] | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Memo(Generic[T]):
    def __init__(self, name: str, load: Callable[[str], T]) -> None:
        self._name = name
        self._load = load
        self._slots: dict[str, _Slot[T]] = {}
        self._redis_rests_until = 0.0

    def get(self, key: str, *, check_now: bool = False) -> T:
        """With `check_now`, it shows every change made before the call."""
        oldest = time.monotonic() - (0 if check_now else CHECK_SECONDS)
        slot = self._slots.get(key) or self._add(key)
        if (copy := slot.copy) and copy.checked_at > oldest:
            return copy.value
        # One thread asks, and those that arrive meanwhile take its answer.
        with slot.lock:
            if not (copy := slot.copy) or copy.checked_at <= oldest:
                copy = slot.copy = self._refresh(key, copy)
            return copy.value

    def forget(self, key: str) -> None:
        """Make every process load the value again, once the transaction commits."""

        def drop() -> None:
            with suppress(RedisError):
                redis_client.client().delete(self._stamp_key(key))
            self._slots.pop(key, None)

        transaction.on_commit(drop)

    def _add(self, key: str) -> _Slot[T]:
        if len(self._slots) >= _MAX_KEYS:
            self._slots.clear()
        return self._slots.setdefault(key, _Slot())

    def _refresh(self, key: str, copy: _Copy[T] | None) -> _Copy[T]:
        # The stamp comes first, so a change during the load leaves this copy with an old one.
        now, stamp = time.monotonic(), self._stamp(key)
        unchanged = copy and stamp and copy.stamp == stamp
        return _Copy(copy.value if copy and unchanged else self._load(key), stamp, now)

    def _stamp(self, key: str) -> str | None:
        """Return the value's stamp.

        While Redis is away it is None, and every check loads the value.
        """
        if time.monotonic() < self._redis_rests_until:
            return None
        redis, name = redis_client.client(), self._stamp_key(key)
        try:
            if stamp := redis.get(name):
                return str(stamp)
            pipeline = redis.pipeline()
            pipeline.set(name, secrets.token_hex(8), nx=True, ex=STAMP_SECONDS)
            pipeline.get(name)
            return str(pipeline.execute()[1])
        except RedisError:
            self._redis_rests_until = time.monotonic() + _REDIS_REST_SECONDS
            return None

    def _stamp_key(self, key: str) -> str:
        return f"stamp:{self._name}:{key}"
