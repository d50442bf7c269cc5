"""Clients that give up fast: nothing in Redis is worth making a request wait for."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import redis
from django.conf import settings
from redis.backoff import NoBackoff
from redis.exceptions import MasterDownError
from redis.retry import Retry

REST_SECONDS = 1.0

# What a primary says once it has become a replica. Redis 6 wraps a script's error in other words.
_DEMOTED = re.compile(r"^UNBLOCKED |-READONLY ")


class ReadOnly(redis.ConnectionError):
    """Redis has become a replica.

    This is a connection error, since that makes Celery connect again.
    """


class FailFastPool(redis.ConnectionPool):
    """A pool that, after one timeout anywhere in the process, fails at once for a second.

    Otherwise each request would wait out a frozen Redis, and the site would run out of threads.
    """

    resting_until = 0.0

    def __init__(self, connection_class: type = redis.Connection, **options: Any) -> None:
        super().__init__(_noting_timeouts(leaving_replicas(connection_class)), **options)

    def get_connection(self, *args: Any, **options: Any) -> Any:
        if time.monotonic() < FailFastPool.resting_until:
            raise redis.ConnectionError("Redis timed out a moment ago")
        return super().get_connection(*args, **options)


@cache
def client() -> redis.Redis:
    pool = FailFastPool.from_url(
        settings.REDIS_URL,
        decode_responses=True,
        socket_timeout=0.5,
        socket_connect_timeout=0.5,
        retry=Retry(NoBackoff(), 0),
    )
    return redis.Redis(connection_pool=pool)


def check_writable() -> None:
    """Raise RedisError unless Redis takes a write. A replica or a full one still answers PING."""
    # Two keys at once, as in a wake. A cluster refuses that.
    client().mset({"probe:a": 1, "probe:b": 1})


def leaving_replicas(base: Any) -> Any:
    """Subclass a connection to hang up on a replica, so that its next use finds the new primary.

    After a failover the old primary keeps its connections, and refuses their writes for ever.
    """

    class Connection(base):
        def read_response(self, *args: Any, **options: Any) -> Any:
            try:
                return super().read_response(*args, **options)
            except redis.ResponseError as error:
                refused = isinstance(error, redis.ReadOnlyError | MasterDownError)
                if not (refused or _DEMOTED.search(str(error))):
                    raise
                self.disconnect()
                raise ReadOnly("It is a replica, and takes no writes") from error

    return Connection


def _noting_timeouts(base: Any) -> Any:
    """Subclass a connection, plain or TLS, so that a timeout makes the pools fail fast."""

    class Connection(base):
        def connect(self) -> None:
            with _rest_after_timeout():
                super().connect()

        def read_response(self, *args: Any, **options: Any) -> Any:
            with _rest_after_timeout():
                return super().read_response(*args, **options)

    return Connection


@contextmanager
def _rest_after_timeout() -> Iterator[None]:
    try:
        yield
    except redis.TimeoutError:
        FailFastPool.resting_until = time.monotonic() + REST_SECONDS
        raise
