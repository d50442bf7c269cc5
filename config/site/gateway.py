"""Serves Django's WSGI application as an ASGI one.

An event loop takes in the whole request, one of a few threads runs Django, and the loop hands out
the answer. Django's own ASGI handler would start a thread, and so a database connection, for each
request, and read a body of any size from anyone.

Single notifications, heavy requests, `/me` and all others each have threads of their own.
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from django.utils import timezone

from config.site import admission, lifespan, receiving, responses, unread
from config.site.intake import Intake
from config.site.streams import Message, Receive, Send
from notifier.api import bodies, endpoint, routing
from notifier.errors import LimitReached

Environ = dict[str, Any]

_UNPREFIXED = {b"content-type": "CONTENT_TYPE", b"content-length": "CONTENT_LENGTH"}
# Each heavy request may take a few hundred megabytes. Those that wait hold only a file.
MAX_HEAVY_REQUESTS = 50
# A second's work. After a restart every open app comes back, and most must be told to wait.
MAX_APP_REQUESTS = 500
_POOL_THREADS = 2


class _BoundedPool:
    """A few threads, which refuse more requests once too many are waiting."""

    def __init__(self, name: str, places: int) -> None:
        self._threads = ThreadPoolExecutor(_POOL_THREADS, name)
        self._places = asyncio.Semaphore(places)

    async def run(self, serve: Callable[[], responses.Response]) -> responses.Response:
        if self._places.locked():
            raise LimitReached("Too many such requests are waiting.", retry_after=5, code="busy")
        async with self._places:
            return await asyncio.get_running_loop().run_in_executor(self._threads, serve)


class Gateway:
    def __init__(self, application: responses.Application, threads: int) -> None:
        self._application = application
        # Each keeps its database connection from request to request.
        self._threads = ThreadPoolExecutor(threads, "site")
        self._intake = Intake()
        # An import may take minutes, and must not hold up a batch or a mail with attachments.
        self._sending = _BoundedPool("heavy-sending", MAX_HEAVY_REQUESTS)
        self._loading = _BoundedPool("heavy", MAX_HEAVY_REQUESTS)
        self._apps = _BoundedPool("apps", MAX_APP_REQUESTS)
        self._streams = unread.Streams()
        self._first = True

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await lifespan.serve(receive, send)
            return
        if self._first:
            self._first = False
            responses.drop_clients_that_stop_reading(int(scope["server"][1]))
        try:
            answer = await self._answer(_environ(scope), receive)
        except Exception as error:
            await responses.of_error(error, scope["path"]).send(receive, send, self._threads)
            await receiving.linger(receive)
            return
        if answer.token:
            with self._streams.open(answer.token) as stream:
                await answer.send_head(send)
                await stream.send(receive, send)
        else:
            await answer.send(receive, send, self._threads)

    async def _answer(self, environ: Environ, receive: Receive) -> responses.Response:
        in_thread = partial(asyncio.get_running_loop().run_in_executor, self._threads)
        admit = partial(in_thread, admission.admit, environ)
        with receiving.Body(environ.get("CONTENT_LENGTH"), admit) as body:
            if body.size_hint or _is_chunked(environ):
                await body.fill(receive)
            environ |= {"wsgi.input": body.rewound(), "CONTENT_LENGTH": str(body.size)}
            environ.pop("HTTP_TRANSFER_ENCODING", None)
            answer = await self._serve(environ, body.size)
        if answer.token:
            self._streams.check_room(answer.token)
        return answer

    def _serve(self, environ: Environ, size: int) -> Awaitable[responses.Response]:
        path, is_large = environ["PATH_INFO"], size > receiving.IN_MEMORY_BYTES
        if path == "/notifications" and environ["REQUEST_METHOD"] == "POST" and not is_large:
            return self._intake.answer(environ)
        serve = partial(responses.get, self._application, environ)
        if path.startswith("/me/"):
            return self._apps.run(serve)
        if is_large or (size and _takes_many_items(path)) or path.endswith("/preview"):
            pool = self._sending if path.startswith("/notifications") else self._loading
            return pool.run(serve)
        return asyncio.get_running_loop().run_in_executor(self._threads, serve)


def _takes_many_items(path: str) -> bool:
    """Return whether a route takes many items at once, which is much work even in a small body."""
    limit = getattr(admission.view_of(path), "max_body_bytes", 0)
    return limit > 16 * bodies.MEGABYTE or path.endswith("/batch")


def _is_chunked(environ: Environ) -> bool:
    return "HTTP_TRANSFER_ENCODING" in environ


def _environ(scope: Message) -> Environ:
    environ = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": routing.decode_path(scope["raw_path"].decode("latin-1")),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": scope["client"][0],
        "wsgi.url_scheme": scope["scheme"],
        endpoint.ARRIVED_AT: timezone.now(),
        "wsgi.errors": sys.stderr,
        "wsgi.file_wrapper": responses.WholeFile,
    }
    for name, raw in scope["headers"]:
        # An underscore would let one header pass for another, such as X-Forwarded-Proto. A part of
        # a static file would have to be copied aside, where the whole needs no copy.
        if b"_" in name or name == b"range":
            continue
        key = _UNPREFIXED.get(name) or "HTTP_" + name.decode().upper().replace("-", "_")
        value = raw.decode("latin-1")
        if key in environ and name not in _UNPREFIXED:
            value = environ[key] + ("; " if name == b"cookie" else ",") + value
        environ[key] = value
    return environ
