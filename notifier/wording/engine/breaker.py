"""Stops sending work to the helper process for a template that keeps killing it."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from notifier.wording.engine.faults import Killed, Runaway

_KILLS_BEFORE_REST = 3
_REST_SECONDS = 10


class Breaker:
    """Without it, a batch of a thousand people would hold its worker for minutes."""

    def __init__(self) -> None:
        self._kills = 0
        self._smallest_killer = math.inf
        self._forgets_at = 0.0

    @contextmanager
    def guarding(self, data_size: float) -> Iterator[None]:
        """Smaller data than any that killed it is still tried, since that data may be at fault."""
        if time.monotonic() > self._forgets_at:
            self._kills, self._smallest_killer = 0, math.inf
        if self._kills >= _KILLS_BEFORE_REST and data_size >= self._smallest_killer:
            raise Runaway("It ran out of time or memory for the messages before this one.")
        try:
            yield
        except Killed:
            self._kills += 1
            self._smallest_killer = min(self._smallest_killer, data_size)
            self._forgets_at = time.monotonic() + _REST_SECONDS
            raise
