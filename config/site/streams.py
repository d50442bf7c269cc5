"""Sends a response that is made as it is read, such as an export.

A thread makes one piece and is free again, so a long answer takes turns with other requests, and
a slow reader holds only that piece. Whatever makes the pieces may keep no transaction or cursor
between them: the next is made in any thread.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from functools import partial
from typing import Any

from django.db import close_old_connections
from django.http import StreamingHttpResponse

logger = logging.getLogger(__name__)

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


class Stream:
    def __init__(self, response: StreamingHttpResponse) -> None:
        self._response = response
        self._pieces = iter(response)

    async def send(self, receive: Receive, send: Send, threads: Executor) -> None:
        in_thread = partial(asyncio.get_running_loop().run_in_executor, threads)
        gone = asyncio.create_task(until_gone(receive))
        try:
            while not gone.done() and (piece := await in_thread(self._next)) is not None:
                if piece:
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
            if not gone.done():
                await send({"type": "http.response.body", "body": b""})
        except Exception:
            # Without its last message the server cuts the connection, so the client can tell.
            logger.exception("An answer broke off")
        finally:
            gone.cancel()
            await in_thread(self._response.close)

    def _next(self) -> bytes | None:
        close_old_connections()
        return next(self._pieces, None)


async def until_gone(receive: Receive) -> None:
    """Wait until the client disconnects, since sending to one that has gone does not fail."""
    while (await receive())["type"] != "http.disconnect":
        pass
