"""Counts the deliveries that are older than the counters, newest day first.

Such a delivery has no type, and the triggers pass it over. Giving it one counts it exactly once,
whatever else is happening to it.
"""

import time
from datetime import date

from django.db import transaction

from notifier.deliveries import writes
from notifier.sql import Statements

SQL = Statements(__file__)

BATCH_SIZE = 2000
# It runs once a second, so it takes about a quarter of one core.
_SLICE_SECONDS = 0.25


def count_history() -> None:
    deadline = time.monotonic() + _SLICE_SECONDS
    while _count_batch() and time.monotonic() < deadline:
        pass


def incomplete_through() -> date | None:
    """Return the latest day that has yet to be counted, if there is one."""
    return SQL.column("latest_day")[0]


@transaction.atomic
def _count_batch() -> bool:
    """Count the next few people's deliveries, and return False if nothing was left."""
    if not (taken := SQL.rows("take_day")):
        return False
    [(day, after)] = taken
    [through] = SQL.column("batch_end", day=day, after=after, limit=BATCH_SIZE)
    if through is None:
        SQL.run("finish_day", day=day)
    else:
        SQL.run("give_way")
        writes.backfill(day, after, through)
        SQL.run("advance", day=day, through=through)
    return True
