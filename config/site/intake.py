"""Serves `POST /notifications`, apart from every other request.

The event loop lines requests up by key and type. While a thread stores one batch of a line, the
next gathers, so a lone request waits for nothing and a busy line shares two statements.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import orjson
from django.core.handlers.wsgi import WSGIRequest
from django.db import close_old_connections

from config.site import responses
from notifier.api.notifications import Accepted, NotificationsView
from notifier.codes import Priority
from notifier.notifications import intake

# How long a line waits for its last batch, which may be waiting for a lock.
PATIENCE_SECONDS = 0.1
_BATCH_SIZE = 200
_THREADS = 2
_HEADERS = [("Content-Type", "application/json"), ("X-Content-Type-Options", "nosniff")]

Environ = dict[str, Any]
_Waiting = tuple[Environ, asyncio.Future[responses.Response]]


class Intake:
    def __init__(self) -> None:
        self._critical = ThreadPoolExecutor(_THREADS, "critical-intake")
        self._ordinary = ThreadPoolExecutor(_THREADS, "intake")
        self._lines: dict[tuple[str, str], list[_Waiting]] = {}
        # The loop keeps only weak references to its tasks.
        self._tasks: set[asyncio.Task[None]] = set()

    async def answer(self, environ: Environ) -> responses.Response:
        key = environ.get("HTTP_AUTHORIZATION", ""), _type_named(environ["wsgi.input"].getvalue())
        if key not in self._lines:
            self._lines[key] = []
            self._tasks.add(task := asyncio.create_task(self._serve(key)))
            task.add_done_callback(self._tasks.discard)
        answer = asyncio.get_running_loop().create_future()
        self._lines[key].append((environ, answer))
        return await answer

    async def _serve(self, key: tuple[str, str]) -> None:
        line, loop = self._lines[key], asyncio.get_running_loop()
        while line:
            batch, line[:_BATCH_SIZE] = line[:_BATCH_SIZE], []
            # A type that this process has yet to read may be critical.
            is_critical = intake.PRIORITIES.get(key[1], Priority.CRITICAL) == Priority.CRITICAL
            threads = self._critical if is_critical else self._ordinary
            stored = loop.run_in_executor(threads, _store, [environ for environ, _ in batch])
            stored.add_done_callback(partial(_hand_out, batch))
            await asyncio.wait([stored], timeout=PATIENCE_SECONDS)
        del self._lines[key]


def _type_named(body: bytes) -> str:
    """Peek at a body's type. The serializer judges the body later."""
    with suppress(ValueError, LookupError, TypeError):
        return str(orjson.loads(body)["type"])
    return ""


def _store(environs: list[Environ]) -> list[responses.Response]:
    close_old_connections()
    return [
        responses.Response(202, _HEADERS, orjson.dumps(Accepted.serialize(notificationId=result)))
        if isinstance(result, str)
        else responses.of_error(result, "/notifications")
        for result in NotificationsView.post_together(list(map(WSGIRequest, environs)))
    ]


def _hand_out(batch: list[_Waiting], stored: asyncio.Future[list[responses.Response]]) -> None:
    for place, (_, answer) in enumerate(batch):
        # A request is cancelled if its client has gone.
        if answer.cancelled():
            continue
        if error := stored.exception():
            answer.set_exception(error)
        else:
            answer.set_result(stored.result()[place])
