"""Takes in a request's body, in bounded memory and time."""

import asyncio
import errno
from collections.abc import Awaitable, Callable
from contextlib import suppress
from io import BytesIO
from tempfile import TemporaryFile
from typing import IO, Any, Self

from config.site.admission import Admission
from notifier.api import bodies
from notifier.errors import Malformed, Refusal

# A larger body must be admitted first, and waits on disk.
IN_MEMORY_BYTES = 65_536
PATIENCE_SECONDS = 30.0
# Each byte earns a little more patience, so a large upload may take long and a trickle may not.
SLOWEST_BYTES_PER_SECOND = 1000
# What the bodies of all unknown senders together may take of the disk, in each process.
STRANGERS_DISK_BYTES = 256 * bodies.MEGABYTE
_LINGER_SECONDS = 2


class TooSlow(Refusal):
    status = 408


class Body:
    _strangers_bytes = 0

    def __init__(self, declared: str | None, admit: Callable[[], Awaitable[Admission]]) -> None:
        self.size_hint = int(declared) if declared and declared.isdecimal() else 0
        self.size = 0
        self._admit = admit
        self._admission: Admission | None = None
        self._file: IO[bytes] = BytesIO()
        self._charged = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        Body._strangers_bytes -= self._charged
        # On a full disk, closing fails again to write what is buffered.
        with suppress(OSError):
            self._file.close()

    async def fill(self, receive: Callable[[], Awaitable[dict[str, Any]]]) -> None:
        patience, more, now = PATIENCE_SECONDS, True, asyncio.get_running_loop().time
        try:
            await self._make_room(self.size_hint)
            while more:
                began = now()
                async with asyncio.timeout(patience):
                    message = await receive()
                if message["type"] == "http.disconnect":
                    raise _cut_short()
                piece, more = message["body"], message["more_body"]
                earned = len(piece) / SLOWEST_BYTES_PER_SECOND
                patience = min(PATIENCE_SECONDS, patience - (now() - began) + earned)
                await self._make_room(self.size + len(piece))
                self._keep(piece)
            self._file.flush()
        except TimeoutError:
            raise TooSlow("too_slow", "The body stopped coming. Repeat the request.") from None
        if self.size < self.size_hint:
            raise _cut_short()

    def rewound(self) -> IO[bytes]:
        self._file.seek(0)
        return self._file

    async def _make_room(self, size: int) -> None:
        if size <= IN_MEMORY_BYTES:
            return
        if not self._admission:
            self._admission = await self._admit()
            start, self._file = self.rewound().read(), TemporaryFile()  # noqa: SIM115
            self._file.write(start)
        if size > self._admission.limit:
            raise bodies.too_large(self._admission.limit)

    def _keep(self, piece: bytes) -> None:
        if self._admission and not self._admission.known:
            self._charged += len(piece)
            Body._strangers_bytes += len(piece)
            if Body._strangers_bytes > STRANGERS_DISK_BYTES:
                raise OSError(errno.ENOSPC, "Unknown senders have had their share of the disk")
        self.size += self._file.write(piece)


async def linger(receive: Callable[[], Awaitable[dict[str, Any]]]) -> None:
    """Discard the rest of a refused body, for a moment.

    Closing at once would reset the connection, and a proxy that is still sending would lose the
    answer.
    """
    with suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_SECONDS):
            while (await receive()).get("more_body"):
                pass


def _cut_short() -> Malformed:
    return Malformed("bad_request", "The body broke off before its end.")
