"""Serves Django's WSGI application as an ASGI one.

An event loop takes in the whole request, one of a few threads runs Django, and the loop hands out
the answer. Django's own ASGI handler would start a thread, and so a database connection, for each
request, and read a body of any size from anyone.
"""

import asyncio
import logging
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from django.http import HttpRequest

from config.site import admission, receiving, responses
from config.site.middleware import is_for_admin
from notifier.admin import error_pages
from notifier.api import problems, routing

logger = logging.getLogger(__name__)

Environ = dict[str, Any]
Message = dict[str, Any]

_UNPREFIXED = {b"content-type": "CONTENT_TYPE", b"content-length": "CONTENT_LENGTH"}


class Gateway:
    def __init__(self, application: responses.Application, threads: int) -> None:
        self._application = application
        # Each keeps its database connection from request to request.
        self._threads = ThreadPoolExecutor(threads, "site")
        self._first = True

    async def __call__(
        self,
        scope: Message,
        receive: Callable[[], Awaitable[Message]],
        send: Callable[[Message], Awaitable[None]],
    ) -> None:
        if self._first:
            self._first = False
            responses.drop_clients_that_stop_reading(int(scope["server"][1]))
        environ = _environ(scope)
        in_thread = partial(asyncio.get_running_loop().run_in_executor, self._threads)
        admit = partial(in_thread, admission.admit, environ)
        try:
            with receiving.Body(environ.get("CONTENT_LENGTH"), admit) as body:
                if scope["http_version"] == "2" or body.size_hint or _is_chunked(environ):
                    await body.fill(receive)
                environ |= {"wsgi.input": body.rewound(), "CONTENT_LENGTH": str(body.size)}
                environ.pop("HTTP_TRANSFER_ENCODING", None)
                answer = await in_thread(responses.get, self._application, environ)
        except Exception as error:
            if not (problem := problems.handle_exception(error, {})):
                logger.exception("A request could not be answered")
            request = HttpRequest()
            request.path_info = environ["PATH_INFO"]
            response = problem or problems.server_error(request)
            if is_for_admin(request):
                error_pages.rewrite(request, response)
            answer = responses.from_response(response)
        await answer.send(receive, send, self._threads)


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
