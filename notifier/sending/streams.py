"""Finds a queue's streams that have rows due. A stream is one caller's rows of one type."""

import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from notifier.sql import Statements

SQL = Statements(__file__)

_EVER = datetime(1970, 1, 1, tzinfo=UTC)
# While a backup holds its snapshot, PostgreSQL keeps every row that has been sent, and a look from
# the start of a queue steps through them all. Once that is slow, most looks start where the last
# full one found its oldest row, and the full ones get a fiftieth of the time.
_SLOW_SECONDS = 0.004
_REST_FACTOR = 50
_LONGEST_REST_SECONDS = 10
_MARGIN = timedelta(seconds=5)
_BEFORE_ALL, _AFTER_ALL = -1, 2**63 - 1


class Head(NamedTuple):
    """A stream, and when its oldest waiting row is due."""

    stream: int
    due_at: datetime


@dataclass
class _Memory:
    """What this process remembers about one queue."""

    streams: frozenset[int] = frozenset()
    last_full_seconds: float = 0
    shortcut_since: datetime = _EVER
    shortcut_until: float = 0


_memories: defaultdict[str, _Memory] = defaultdict(_Memory)


def due(queue: str, within_seconds: float = 0) -> list[Head]:
    memory = _memories[queue]
    if time.monotonic() < memory.shortcut_until:
        heads = _heads(queue, memory.shortcut_since, within_seconds, sorted(memory.streams))
    else:
        heads = _look_fully(queue, memory, within_seconds)
    memory.streams |= {head.stream for head in heads}
    return heads


def _look_fully(queue: str, memory: _Memory, within_seconds: float) -> list[Head]:
    started, now = time.monotonic(), timezone.now()
    heads = _heads(queue, _EVER, within_seconds, [])
    took = time.monotonic() - started
    # One slow look may have met a busy machine, and says nothing about the table.
    seconds, memory.last_full_seconds = min(took, memory.last_full_seconds), took
    if seconds > _SLOW_SECONDS:
        rest = min(seconds * _REST_FACTOR, _LONGEST_REST_SECONDS)
        memory.shortcut_since = min([now, *(head.due_at for head in heads)]) - _MARGIN
        memory.shortcut_until = time.monotonic() + rest
    return heads


def _heads(queue: str, since: datetime, within_seconds: float, known: list[int]) -> list[Head]:
    rows = SQL.rows(
        "heads",
        queue=queue,
        since=since,
        within=float(within_seconds),
        known=[_BEFORE_ALL, *known],
        gap_ends=[*known, _AFTER_ALL],
    )
    return [Head(*row) for row in rows]
