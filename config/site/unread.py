"""Serves `GET /me/stream`: each person's unread count, as Server-Sent Events.

A stream is a coroutine that waits. One thread, with one session, hears of changes and counts again
for those who have a stream here. So a campaign to everyone causes one query at a time.
"""

import asyncio
import logging
import resource
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from django.db import InterfaceError, OperationalError

from config.site.streams import Receive, Send, until_gone
from notifier.api import user_tokens
from notifier.api.user_tokens import UserToken
from notifier.errors import LimitReached
from notifier.inbox import changes, items

logger = logging.getLogger(__name__)

# Proxies close a connection that stays silent.
KEEP_ALIVE_SECONDS = 20.0
STREAMS_PER_PERSON = 20
_GATHER_SECONDS = 0.1
_PEOPLE_IN_A_QUERY = 500


def most_streams() -> int:
    """Return how many streams a process takes. It keeps some sockets for other requests."""
    return min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 32_768) * 3 // 4


class Stream:
    __slots__ = ("_changed", "_count", "_is_over", "token")

    def __init__(self, token: UserToken) -> None:
        self.token = token
        self._changed = asyncio.Event()
        self._count: int | None = None
        self._is_over = False

    def show(self, count: int, *, is_news: bool) -> None:
        """Send a count. News goes even if the count is the same, since a list may be on show."""
        if is_news or count != self._count:
            self._count = count
            self._changed.set()

    def end(self, *_: object) -> None:
        self._is_over = True
        self._changed.set()

    async def send(self, receive: Receive, send: Send) -> None:
        gone = asyncio.create_task(until_gone(receive))
        gone.add_done_callback(self.end)
        try:
            with suppress(RuntimeError, OSError):
                while piece := await self._next():
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
                await send({"type": "http.response.body", "body": b""})
        finally:
            gone.cancel()

    async def _next(self) -> bytes:
        """Wait for something to send. A slow reader skips to the latest count."""
        with suppress(TimeoutError):
            async with asyncio.timeout(min(KEEP_ALIVE_SECONDS, self.token.seconds_left)):
                await self._changed.wait()
        if self._is_over or self.token.seconds_left <= 0:
            return b""
        if not self._changed.is_set():
            return b":\n\n"
        self._changed.clear()
        return f'event: unread\ndata: {{"count": {self._count}}}\n\n'.encode()


class Streams:
    """The open streams of this process. Only the event loop changes them."""

    def __init__(self) -> None:
        self._by_person: dict[int, list[Stream]] = {}
        self._room = most_streams()
        # The people who wait for a stream's first count.
        self._arrived: set[int] = set()
        self._counter: threading.Thread | None = None

    def check_room(self, token: UserToken) -> None:
        if not self._room or len(self._by_person.get(token.recipient, ())) >= STREAMS_PER_PERSON:
            raise LimitReached("Too many streams are open.", retry_after=30, code="busy")

    @contextmanager
    def open(self, token: UserToken) -> Iterator[Stream]:
        if not self._counter:
            count = partial(self._keep_counting, asyncio.get_running_loop())
            self._counter = threading.Thread(target=count, name="unread", daemon=True)
            self._counter.start()
        own = self._by_person.setdefault(token.recipient, [])
        own.append(stream := Stream(token))
        self._arrived.add(token.recipient)
        self._room -= 1
        try:
            yield stream
        finally:
            self._room += 1
            own.remove(stream)
            if not own:
                del self._by_person[token.recipient]

    def _keep_counting(self, loop: asyncio.AbstractEventLoop) -> None:
        while not loop.is_closed():
            try:
                self._count(loop)
            except (OperationalError, InterfaceError) as error:
                logger.warning("Unread counts wait for the database: %s", error)
            except Exception:
                logger.exception("Could not count unread items")
            time.sleep(1)

    def _count(self, loop: asyncio.AbstractEventLoop) -> None:
        with changes.listening() as session:
            # Whatever happened before this session listened has been missed.
            named, everyone = set[int](), set(self._by_person)
            keys = user_tokens.issuing_keys().keys()
            while True:
                heard = changes.gather(session, 0 if named else _GATHER_SECONDS)
                named.update(filter(self._by_person.__contains__, heard.recipients))
                # A recount of everyone goes last, since most of their counts have not changed.
                news = _take(named, _PEOPLE_IN_A_QUERY)
                arrived = _take(self._arrived, _PEOPLE_IN_A_QUERY - len(news))
                news |= _take(everyone, _PEOPLE_IN_A_QUERY - len(news) - len(arrived))
                # Read after the people are taken, so that it has the key of the newest stream.
                earlier_keys, keys = keys, user_tokens.issuing_keys().keys()
                if heard.everyone or earlier_keys - keys:
                    everyone = set(self._by_person)
                if people := list(news | arrived):
                    counts = dict.fromkeys(people) | items.count_unread(people)
                    loop.call_soon_threadsafe(self._show, counts, news, keys)

    def _show(self, counts: dict[int, int | None], news: set[int], keys: Collection[int]) -> None:
        """Pass counts on. A person without one has been erased."""
        for person, count in counts.items():
            for stream in self._by_person.get(person, ()):
                if count is None or stream.token.key not in keys:
                    stream.end()
                else:
                    stream.show(count, is_news=person in news)


def _take(people: set[int], most: int) -> set[int]:
    return {people.pop() for _ in range(min(most, len(people)))}
