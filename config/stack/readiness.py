"""Finds the parts of a local stack that do not answer yet."""

from collections.abc import Mapping
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from redis import RedisError

from config.processes import worker_name
from notifier.runtime import heartbeats, pools


def waiting_for(
    pids: Mapping[str, int], url: str, sandbox_url: str | None, age: float
) -> list[str]:
    """Name the parts that are not ready.

    `age` is the stack's, since an earlier stack's tick proves nothing.
    """
    try:
        waiting = [q for q in pools.needed() if worker_name(pids[q]) not in heartbeats.workers(q)]
        if (since_tick := heartbeats.tick_age()) is None or since_tick > min(age, 5):
            waiting.append("beat")
    except RedisError:
        waiting = ["redis"]
    if not _answers(url, "/readyz"):
        waiting.append("site")
    if sandbox_url and not _answers(sandbox_url, "/api/choices"):
        waiting.append("sandbox")
    return waiting


def _answers(url: str, path: str) -> bool:
    connection = HTTPConnection(urlsplit(url).netloc, timeout=2)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()
