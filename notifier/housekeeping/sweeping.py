"""Deletes the one-off addresses and cap counters that old history has left behind.

An index on their age would slow every claim and import. So each cleanup walks a range of the
recipients instead, and the next goes on from there.
"""

from contextlib import suppress
from typing import cast

from redis import RedisError

from notifier.fanout.planning import LAST_KEY
from notifier.housekeeping import retention
from notifier.runtime import redis_client
from notifier.sql import Statements

SQL = Statements(__file__)

BATCH_PEOPLE = 2000
# With a cleanup every ten minutes, ten million people take 17 hours.
BATCHES_PER_RUN = 50

_PLACE = "swept-through"


def sweep_people() -> None:
    after, before = _recall_place(), retention.horizon()
    for _ in range(BATCHES_PER_RUN):
        last = SQL.column("end_of_batch", after=after, size=BATCH_PEOPLE)
        through = last[0] if last else LAST_KEY
        SQL.run("one_off_addresses", after=after, through=through, before=before)
        SQL.run("cap_counters", after=after, through=through, before=before)
        after = through if last else 0
        _note_place(after)
        if not last:
            return


def _recall_place() -> int:
    """Return the last recipient that was swept. If Redis has lost it, the sweep starts over."""
    with suppress(RedisError):
        return int(cast(str | None, redis_client.client().get(_PLACE)) or 0)
    return 0


def _note_place(recipient: int) -> None:
    with suppress(RedisError):
        redis_client.client().set(_PLACE, recipient)
