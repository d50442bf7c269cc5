"""Probes for load balancers."""

import time
from functools import lru_cache

from django.db import Error
from django.http import HttpRequest, JsonResponse
from redis import RedisError

from notifier.runtime import heartbeats, redis_client
from notifier.runtime.pools import SENDING_QUEUES
from notifier.sql import Statements

SQL = Statements(__file__)

# Anyone may call the probe, so a process writes for it at most this often.
WRITE_SECONDS = 1.0


def healthz(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"alive": True})


def readyz(request: HttpRequest) -> JsonResponse:
    """Report readiness.

    Intake needs only PostgreSQL, so a site without Redis or workers is ready.
    """
    parts = {"database": True, "redis": True}
    try:
        SQL.run("may_write")
        _write_once(time.monotonic() // WRITE_SECONDS)
    except Error:
        parts["database"] = False
    try:
        redis_client.check_writable()
        if not any(map(heartbeats.workers, SENDING_QUEUES)):
            parts["workers"] = False
    except RedisError:
        parts["redis"] = False
    ready = parts["database"]
    return JsonResponse({"ready": ready, **parts}, status=200 if ready else 503)


def check_database_writable() -> None:
    """Raise a database error unless PostgreSQL can store a notification."""
    SQL.run("may_write")
    SQL.run("write")


@lru_cache(maxsize=1)
def _write_once(_period: float) -> None:
    """Try a write, at most once in each period. Only a success is cached."""
    SQL.run("write")
