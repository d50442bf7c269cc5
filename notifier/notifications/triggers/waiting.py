"""Finds and locks the triggered messages that have not ended."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from notifier import deliveries, pending
from notifier.sql import Statements

SQL = Statements(__file__)


class Waiting(NamedTuple):
    """A locked message."""

    id: int
    recipient: int
    type: int
    is_cancelled: bool
    # Its pending rows that are locked too. A worker holds any others.
    rows: list[int]
    # No worker holds it and none has claimed it, so it is certain that nothing has gone.
    is_untouched: bool


def find(pairs: Iterable[tuple[int, int]]) -> list[int]:
    """Return the ids of the messages that wait for each (recipient, type)."""
    recipients, types = map(list, zip(*pairs, strict=True))
    return SQL.column("find", recipients=recipients, types=types)


def lock(ids: list[int]) -> list[Waiting]:
    """Lock those of these messages that have not ended, so that no worker can take them."""
    if not (messages := SQL.rows("lock", ids=ids) if ids else []):
        return []
    rows, held = defaultdict(list), set()
    for notification, row, is_locked in pending.lock_waiting([pk for pk, *_ in messages]):
        if is_locked:
            rows[notification].append(row)
        else:
            held.add(notification)
    # The rows are locked first, so that no claim can follow this look.
    made = deliveries.find((recipient, pk, day) for pk, recipient, *_, day in messages)
    return [
        Waiting(
            pk, recipient, type, is_cancelled, rows[pk], pk not in held and not made[recipient, pk]
        )
        for pk, recipient, type, is_cancelled, _ in messages
    ]
