"""The base of all stand-ins, with their switches, their rate meter and the messages they took."""

import asyncio
import time
from collections import Counter, deque
from typing import Any, ClassVar

from notifier.sandbox.switches import Fault, Switches
from notifier.sandbox.wire import BROKEN, Request, Response, error_page

KEPT_MESSAGES = 250_000
HANG_SECONDS = 120

_SPOILED_ANSWERS = {
    Fault.TAKE_AND_DROP: BROKEN,
    Fault.TAKE_AND_500: error_page(500),
    Fault.TAKE_AND_502: error_page(502),
}


class StandIn:
    name: ClassVar[str]
    channel: ClassVar[str]

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.switches = Switches()
        self.messages: deque[dict[str, Any]] = deque(maxlen=KEPT_MESSAGES)
        self._taken: Counter[str] = Counter()
        self._calls = self._over_limit = self._peak = self._units = 0
        self._last_second: deque[tuple[float, int]] = deque()

    def handles(self, request: Request) -> bool:
        return False

    async def answer(self, request: Request) -> Response:
        raise NotImplementedError

    def stats(self) -> dict[str, Any]:
        return {
            "channel": self.channel,
            "calls": self._calls,
            "taken": self._taken.total(),
            "addresses": len(self._taken),
            "overLimit": self._over_limit,
            "peakPerSecond": self._peak,
        }

    def begin_call(self) -> Fault:
        self._calls += 1
        return self.switches.next_fault()

    def within_limit(self, units: int = 1, *, count_excess: bool = False) -> bool:
        """Count units against the rate limit over a sliding second, and return whether they fit."""
        now = time.monotonic()
        while self._last_second and self._last_second[0][0] <= now - 1:
            self._units -= self._last_second.popleft()[1]
        within = not self.switches.limit or self._units + units <= self.switches.limit
        self._over_limit += not within
        if within or count_excess:
            self._last_second.append((now, units))
            self._units += units
            self._peak = max(self._peak, self._units)
        return within

    def take(self, to: str, **message: Any) -> None:
        self._taken[to] += 1
        self.messages.append(
            {"provider": self.name, "channel": self.channel, "to": to, "at": time.time(), **message}
        )

    async def hang(self) -> Response:
        await asyncio.sleep(HANG_SECONDS)
        return BROKEN

    async def acknowledge(self, fault: Fault, response: Response) -> Response:
        """Answer a call whose message has been taken."""
        if fault is Fault.TAKE_AND_HANG:
            return await self.hang()
        if self.switches.latency:
            await asyncio.sleep(self.switches.latency)
        return _SPOILED_ANSWERS.get(fault, response)
