"""Counts what waits on each queue. Work that is paused or scheduled for later is left out."""

from dataclasses import dataclass

from django.core.exceptions import ImproperlyConfigured
from django.db import transaction

from notifier.accounts import outages
from notifier.codes import Priority
from notifier.runtime import pools
from notifier.runtime.pools import QUEUES, SENDING_QUEUES
from notifier.sending import streams
from notifier.sql import Statements

SQL = Statements(__file__)

# Counting stops here, so that looking at a flooded queue does not add to its trouble.
COUNT_LIMIT = 100_000
_SETBACK_SECONDS = 30


@dataclass(frozen=True)
class Backlog:
    queue: str
    # Single sends, retries and fallbacks.
    rows: int
    fanouts: int
    # Those whom the running fan-outs have yet to reach.
    people: int
    oldest_seconds: float

    @property
    def waiting(self) -> int:
        return self.rows + self.people

    @property
    def capped(self) -> bool:
        """Return whether counting stopped at its limit, so that there may be more rows."""
        return self.rows >= COUNT_LIMIT


def by_queue() -> list[Backlog]:
    """Return each pool's backlog. A queue's work counts with the pool that does it."""
    try:
        outage_seconds = {
            queue: outages.blocked_seconds(lane.channel, lane.priority)
            for queue, lane in SENDING_QUEUES.items()
        }
    except ImproperlyConfigured:
        # The doctor goes on past a providers file that cannot be read.
        outage_seconds = {}
    return _count(outage_seconds)


@transaction.atomic(durable=True)
def _count(outage_seconds: dict[str, float]) -> list[Backlog]:
    SQL.run("take_snapshot")
    held = SQL.column("held_queues")
    fanouts = {queue: rest for queue, *rest in SQL.rows("fanouts", setback=_SETBACK_SECONDS)}

    def of_queue(queue: str) -> tuple[int, int, int, float]:
        outage = outage_seconds.get(queue, 0)
        rows, oldest_row = _rows(queue, queue in held, outage)
        running, people, since_due, since_start = fanouts.get(queue, (0, 0, 0.0, 0.0))
        return rows, running, people, max(0.0, oldest_row, since_due, min(since_start, outage))

    backlogs = []
    for pool in (pool for pool in pools.needed() if pool in SENDING_QUEUES):
        rows, running, people, oldest = zip(*map(of_queue, pools.queues_of(pool)), strict=True)
        backlogs.append(Backlog(pool, sum(rows), sum(running), sum(people), max(oldest)))
    return backlogs


def _rows(queue: str, is_held: bool, outage_seconds: float) -> tuple[int, float]:
    """Return how many pending rows wait, and for how many seconds the oldest has."""
    heads = streams.due(queue, _SETBACK_SECONDS)
    if not heads and not is_held:
        return 0, 0
    [(rows, since_due, since_asked)] = SQL.rows(
        "rows",
        queue=queue,
        streams=[head.stream for head in heads],
        since=min((head.due_at for head in heads), default=None),
        limit=COUNT_LIMIT,
        setback=_SETBACK_SECONDS,
    )
    if QUEUES[queue].priority == Priority.BULK:
        # Bulk messages sit out quiet hours on purpose, so only an outage counts as waiting.
        since_asked = min(since_asked, outage_seconds)
    return rows, max(since_due, since_asked)
