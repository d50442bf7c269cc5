"""Finds a queue's streams that have rows due. A stream is one caller's rows of one type."""

import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from notifier.sql import Statements

SQL = Statements(__file__)

_EVER = datetime(1970, 1, 1, tzinfo=UTC)
# While a backup holds its snapshot, PostgreSQL keeps every row that has been sent, and a look from
# the start of a queue steps through them all. Once that is slow, most looks start where the last
# full one found its oldest row, and the full ones get a twentieth of the time.
_SLOW_SECONDS = 0.025
_REST_FACTOR = 20
_MARGIN = timedelta(seconds=5)


class Head(NamedTuple):
    """A stream, and when its oldest waiting row is due."""

    stream: int
    due_at: datetime


class _Shortcut(NamedTuple):
    since: datetime
    good_until: float


_shortcuts: dict[str, _Shortcut] = {}


def due(queue: str, within_seconds: float = 0) -> list[Head]:
    started, shortcut = time.monotonic(), _shortcuts.get(queue)
    if shortcut and started < shortcut.good_until:
        return _heads(queue, shortcut.since, within_seconds)
    now = timezone.now()
    heads = _heads(queue, _EVER, within_seconds)
    if (seconds := time.monotonic() - started) > _SLOW_SECONDS:
        oldest = min([now, *(head.due_at for head in heads)])
        # A look that met a frozen database says nothing about the table.
        rest = min(seconds * _REST_FACTOR, 10)
        _shortcuts[queue] = _Shortcut(oldest - _MARGIN, time.monotonic() + rest)
    return heads


def _heads(queue: str, since: datetime, within_seconds: float) -> list[Head]:
    rows = SQL.rows("heads", queue=queue, since=since, within=float(within_seconds))
    return [Head(*row) for row in rows]
