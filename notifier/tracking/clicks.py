"""Stores clicks from a thread of their own, so that no redirect waits for PostgreSQL."""

import logging
import threading
import time
from contextlib import suppress
from datetime import datetime
from queue import Empty, Full, Queue
from typing import Any

from django.db import Error, close_old_connections
from django.http import HttpRequest, HttpResponse, HttpResponseNotFound
from django.utils import timezone
from django.utils.encoding import iri_to_uri
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe
from redis import RedisError

from notifier.models import Engagement
from notifier.runtime import redis_client
from notifier.tracking import engagements, links, robots
from notifier.tracking.engagements import Occurrence
from notifier.tracking.links import Link

logger = logging.getLogger(__name__)

# So many wait in each process while the database is away. Later ones are not counted.
MOST_WAITING = 50_000
_AT_A_TIME = 1000
_RETRY_SECONDS = 0.5
_STOP_SECONDS = 1
# The Redis set of the clicks that stopped processes could not store.
_LEFT_OVER = "clicks:left-over"

_waiting: Queue[Occurrence] = Queue(MOST_WAITING)
_storing: list[Occurrence] = []
# Taken for good by the click that starts the thread.
_started = threading.Lock()

_HEADERS = {"Referrer-Policy": "no-referrer", "X-Robots-Tag": "noindex"}


def note(link: Link) -> None:
    if _started.acquire(blocking=False):
        threading.Thread(target=_run, name="clicks", daemon=True).start()
    try:
        _waiting.put_nowait(Occurrence(link.recipient, link.notification, timezone.now()))
    except Full:
        logger.warning("Clicks are not being counted: too many are waiting to be stored")


def flush(timeout: float) -> bool:
    """Wait until every click has been stored, and return False if one has not in time."""
    with _waiting.all_tasks_done:
        return _waiting.all_tasks_done.wait_for(lambda: not _waiting.unfinished_tasks, timeout)


def stop() -> None:
    """Store this process's last clicks, or leave them in Redis if the database is away."""
    if flush(_STOP_SECONDS):
        return
    # Storing a click twice changes nothing, so the thread may go on trying meanwhile.
    left = [*_waiting.queue, *_storing]
    members = [f"{each.recipient} {each.notification} {each.at.isoformat()}" for each in left]
    try:
        redis_client.client().sadd(_LEFT_OVER, *members)
    except RedisError:
        logger.error("%d clicks are lost, since both PostgreSQL and Redis are away", len(left))


def store_left_over_clicks() -> None:
    with suppress(RedisError):
        members: Any = redis_client.client().srandmember(_LEFT_OVER, _AT_A_TIME)
        if members:
            left = [
                Occurrence(int(recipient), int(notification), datetime.fromisoformat(at))
                for recipient, notification, at in map(str.split, members)
            ]
            engagements.record(Engagement.Kind.CLICKED, left)
            redis_client.client().srem(_LEFT_OVER, *members)


def _run() -> None:
    while True:
        _storing[:] = [_waiting.get()]
        with suppress(Empty):
            while len(_storing) < _AT_A_TIME:
                _storing.append(_waiting.get_nowait())
        try:
            _store(_storing)
        except Exception:
            logger.exception("Could not store %d clicks", len(_storing))
        for _ in _storing:
            _waiting.task_done()


def _store(batch: list[Occurrence]) -> None:
    while True:
        try:
            close_old_connections()
            return engagements.record(Engagement.Kind.CLICKED, batch)
        except Error as error:
            logger.warning("Clicks are waiting for the database: %s", error)
            time.sleep(_RETRY_SECONDS)


@csrf_exempt
@never_cache
@require_safe
def click(request: HttpRequest, token: str) -> HttpResponse:
    link = links.read(token)
    if link is None:
        return HttpResponseNotFound(
            "This link is not complete, or no longer works.",
            content_type="text/plain; charset=utf-8",
            headers=_HEADERS,
        )
    if not robots.is_automatic(request):
        note(link)
    return HttpResponse(status=302, headers=_HEADERS | {"Location": iri_to_uri(link.destination)})
