"""Stores clicks from a thread of their own, so that no redirect waits for PostgreSQL."""

import logging
import threading
import time
from contextlib import suppress
from queue import Empty, Full, Queue

from django.db import Error, close_old_connections
from django.http import HttpRequest, HttpResponse, HttpResponseNotFound
from django.utils import timezone
from django.utils.encoding import iri_to_uri
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from notifier.models import Engagement
from notifier.tracking import clicks, engagements, links, robots
from notifier.tracking.engagements import Occurrence
from notifier.tracking.links import Link

logger = logging.getLogger(__name__)

# So many wait in each process while the database is away. Later ones are not counted.
MOST_WAITING = 50_000
_AT_A_TIME = 1000
_RETRY_SECONDS = 0.5

_waiting: Queue[Occurrence] = Queue(MOST_WAITING)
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


def _run() -> None:
    while True:
        batch = [_waiting.get()]
        with suppress(Empty):
            while len(batch) < _AT_A_TIME:
                batch.append(_waiting.get_nowait())
        try:
            _store(batch)
        except Exception:
            logger.exception("Could not store %d clicks", len(batch))
        for _ in batch:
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
        clicks.note(link)
    return HttpResponse(status=302, headers=_HEADERS | {"Location": iri_to_uri(link.destination)})
