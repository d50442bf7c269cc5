"""Coalesces the requests that reach a process at the same moment into one pair of statements.

While one thread stores its requests, the next ones of that caller and type line up, and the first
of their threads stores them all. Nobody waits for company, so a lone request pays nothing.
"""

import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import zip_longest
from queue import SimpleQueue
from weakref import WeakValueDictionary

from notifier.errors import Refusal
from notifier.models import Caller
from notifier.notifications import intake
from notifier.notifications.plans import Request

# How long a request stays in line. Those ahead of it may be waiting for a lock.
PATIENCE_SECONDS = 0.1

# None means that its own thread must store the request.
_Answer = Future[str | Refusal | None]


@dataclass
class _Line:
    waiting: SimpleQueue[tuple[Request, _Answer]] = field(default_factory=SimpleQueue)
    turn: threading.Lock = field(default_factory=threading.Lock)


_lines: WeakValueDictionary[tuple[int, str], _Line] = WeakValueDictionary()


def accept(caller: Caller, request: Request) -> str | Refusal:
    """Accept a request, and return its `notificationId` or why it is refused."""
    line, answer = _lines.setdefault((caller.pk, request.type), _Line()), _Answer()
    line.waiting.put((request, answer))
    if line.turn.acquire(timeout=PATIENCE_SECONDS):
        try:
            if not answer.done():
                _accept_waiting(caller, line)
        finally:
            line.turn.release()
    result = None if answer.cancel() else answer.result()
    return result or intake.accept(caller, [request])[0]


def _accept_waiting(caller: Caller, line: _Line) -> None:
    lined_up = [line.waiting.get() for _ in range(line.waiting.qsize())]
    taken = [place for place in lined_up if place[1].set_running_or_notify_cancel()]
    results: list[str | Refusal] = []
    try:
        results = intake.accept(caller, [request for request, _ in taken])
    except Exception:
        # Each then tries alone, so that an error meets only the request that causes it.
        if len(taken) == 1:
            raise
    finally:
        for (_, answer), result in zip_longest(taken, results):
            answer.set_result(result)
