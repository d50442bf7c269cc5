"""Stops sending the helper process a job that keeps killing it."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from notifier.templating.engine.faults import Killed, Runaway

_KILLS_BEFORE_REST = 3
_REST_SECONDS = 10


class Breaker:
    """Refuses data that keeps killing the helper, which could hold a worker for minutes."""

    def __init__(self) -> None:
        self._kills: Counter[int] = Counter()
        self._forgets_at = 0.0

    @contextmanager
    def guarding(self, data: object) -> Iterator[None]:
        """Guard one job.

        Other data is still tried, so that no message fails for the fault of another.
        """
        if time.monotonic() > self._forgets_at:
            self._kills.clear()
        if self._kills and self._kills[hash(repr(data))] >= _KILLS_BEFORE_REST:
            raise Runaway("It has just run out of time or memory with this same data.")
        try:
            yield
        except Killed:
            self._kills[hash(repr(data))] += 1
            self._forgets_at = time.monotonic() + _REST_SECONDS
            raise
