"""Gets Django's response in a thread, and sends it from the event loop at the client's pace."""

import logging
import socket
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from io import BufferedReader
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import psutil
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, StreamingHttpResponse

from config.site import receiving
from config.site.middleware import is_for_admin
from config.site.streams import Receive, Send, Stream
from notifier.admin import error_pages
from notifier.api import problems
from notifier.api.me.views import UnreadEvents
from notifier.api.user_tokens import UserToken

logger = logging.getLogger(__name__)

Application = Callable[[dict[str, Any], Any], Any]

# A larger answer waits for its reader on disk.
IN_MEMORY_BYTES = 262_144
_PIECE_BYTES = 16_384


@dataclass(slots=True)
class Response:
    status: int
    headers: Iterable[tuple[str, str]]
    body: bytes | IO[bytes] | Stream = b""
    # For the stream of this token's unread counts, which the gateway then opens.
    token: UserToken | None = None

    async def send_head(self, send: Send) -> None:
        headers = [(n.encode(), value.strip().encode("latin-1")) for n, value in self.headers]
        await send({"type": "http.response.start", "status": self.status, "headers": headers})

    async def send(self, receive: Receive, send: Send, threads: Executor) -> None:
        await self.send_head(send)
        if isinstance(self.body, bytes):
            await send({"type": "http.response.body", "body": self.body})
            return
        if isinstance(self.body, Stream):
            await self.body.send(receive, send, threads)
            return
        # Sending waits while the client is behind, and fails once it has gone.
        with self.body, suppress(RuntimeError, OSError):
            while piece := self.body.read(_PIECE_BYTES):
                await send({"type": "http.response.body", "body": piece, "more_body": True})
            await send({"type": "http.response.body", "body": b""})


class WholeFile:
    """WSGI's file wrapper, in which static files come."""

    def __init__(self, file: IO[bytes], _block_size: int = 0) -> None:
        self.file = file

    def __iter__(self) -> Iterator[bytes]:
        return iter(partial(self.file.read, _PIECE_BYTES), b"")

    def close(self) -> None:
        self.file.close()


def get(application: Application, environ: dict[str, Any]) -> Response:
    started: list[Any] = []
    result = application(environ, lambda *given: started.extend(given))
    if isinstance(result, UnreadEvents):
        result.close()
        return Response(result.status_code, started[1], token=result.token)
    if isinstance(result, StreamingHttpResponse):
        return Response(result.status_code, started[1], Stream(result))
    try:
        return Response(int(started[0][:3]), started[1], _body(result))
    finally:
        # Django cleans up the database connection of the thread that closes its response.
        result.close()


def of_error(error: Exception, path: str) -> Response:
    """Answer an error that was raised outside Django's own handler, as that would."""
    request = HttpRequest()
    request.path_info = path
    if isinstance(error, DisallowedHost):
        response = problems.bad_request(request, error)
    elif problem := problems.handle_exception(error, {}):
        response = problem
    else:
        logger.error("A request could not be answered", exc_info=error)
        response = problems.server_error(request)
    if is_for_admin(request):
        error_pages.rewrite(request, response)
    return Response(response.status_code, response.items(), response.content)


def drop_clients_that_stop_reading(port: int) -> None:
    """Have Linux drop clients that stop reading.

    The server has no such timeout, and hides its sockets.
    """
    if not hasattr(socket, "TCP_USER_TIMEOUT"):
        return
    milliseconds = int(receiving.PATIENCE_SECONDS * 1000)
    for found in psutil.Process().net_connections("tcp"):
        # Later connections take the option from the socket that listens.
        if found.laddr and found.laddr.port == port:
            with suppress(OSError), socket.fromfd(found.fd, found.family, found.type) as copy:
                copy.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)


def _body(result: Iterable[bytes]) -> bytes | IO[bytes]:
    if isinstance(result, WholeFile) and isinstance(result.file, BufferedReader):
        return Path(result.file.name).open("rb")
    pieces, held, size = iter(result), [], 0
    for piece in pieces:
        held.append(piece)
        if (size := size + len(piece)) > IN_MEMORY_BYTES:
            file = TemporaryFile()  # noqa: SIM115
            file.writelines(held)
            file.writelines(pieces)
            file.seek(0)
            return file
    return b"".join(held)
