"""What waits on each queue. Work that is paused or scheduled for later is left out."""

from dataclasses import dataclass

from notifier.runtime.pools import SENDING_QUEUES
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
        """There may be more rows than were counted."""
        return self.rows >= COUNT_LIMIT


def by_queue() -> list[Backlog]:
    """A line for each pool. The inbox's work counts with the pool that does it."""
    fanouts = {queue: rest for queue, *rest in SQL.rows("fanouts")}
    backlogs = []
    for pool in dict.fromkeys(lane.pool for lane in SENDING_QUEUES.values()):
        own = [_rows(queue) for queue, lane in SENDING_QUEUES.items() if lane.pool == pool]
        running, people, fanouts_age = fanouts.get(pool, (0, 0, None))
        oldest = max(0.0, fanouts_age or 0.0, *(age or 0.0 for _, age in own))
        backlogs.append(Backlog(pool, sum(rows for rows, _ in own), running, people, oldest))
    return backlogs


def _rows(queue: str) -> tuple[int, float | None]:
    """How many pending rows wait, and for how many seconds the oldest has."""
    if not (heads := streams.due(queue, _SETBACK_SECONDS)):
        return 0, None
    [(rows, seconds)] = SQL.rows(
        "rows",
        queue=queue,
        streams=[head.stream for head in heads],
        since=min(head.due_at for head in heads),
        limit=COUNT_LIMIT,
        setback=_SETBACK_SECONDS,
    )
    return rows, seconds
