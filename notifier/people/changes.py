"""The feed of changes to consent.

Ids are drawn before a commit, so a reader that went by them could pass a change that commits late.
Each change therefore gets its position afterwards, from one process at a time. Positions have
no gaps, except where a restore has lost some.
"""

from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import Min

from notifier.errors import Gone, Invalid
from notifier.models import ConsentChange, Restore
from notifier.sql import Statements

_LAST_POSITION = """SELECT greatest(
    (SELECT max(position) FROM notifier_consentchange),
    (SELECT max(feed_resumed_at) FROM notifier_restore),
    0
)"""
SQL = Statements(__file__, last_position=_LAST_POSITION)

_BATCH_SIZE = 10_000


class Change(NamedTuple):
    position: int
    kind: str
    at: datetime
    user_id: str | None
    address: str | None
    channel: int
    enabled: bool
    type_key: str | None
    source: str | None
    cause: str | None
    digest: str | None


def after(position: int | None, limit: int) -> tuple[list[Change], int]:
    """Return the next changes, and the position to go on from.

    None starts at the oldest that is kept.
    """
    _place(limit)
    start = (ConsentChange.objects.aggregate(first=Min("position"))["first"] or 1) - 1
    position = _across_restores(start if position is None else position)
    if position > SQL.column("last_position")[0]:
        raise Invalid("after", "This feed has not come so far. Start again without a cursor.")
    changes = [Change(*row) for row in SQL.rows("after", position=position, limit=limit)]
    if position < start or (changes and changes[0].position != position + 1):
        detail = "Changes after it are no longer kept. Start again without a cursor."
        raise Gone("cursor_expired", detail, field="after")
    # What only concerned someone who has since been erased is left out.
    shown = [c for c in changes if c.user_id or c.kind == ConsentChange.Kind.SUPPRESSION]
    return shown, changes[-1].position if changes else position


def skip_lost_positions(now: datetime) -> tuple[int, int]:
    """Return a restored feed's last position, and one to go on from that no cursor can have.

    The caller records both in a `Restore`, in the same transaction.
    """
    SQL.run("lock")
    [last] = SQL.column("last_position")
    # The feed grows by less than a change each microsecond, so the clock is always ahead of it.
    return last, max(last + 1, int(now.timestamp() * 1_000_000))


def remove_older(before: datetime) -> bool:
    """Delete one batch of old changes, and return True if there may be more."""
    placed = _place(_BATCH_SIZE)
    return max(placed, SQL.run("remove_oldest", before=before, limit=_BATCH_SIZE)) == _BATCH_SIZE


def _across_restores(position: int) -> int:
    """Carry a cursor over the gap that follows it, and refuse one that lies in a gap."""
    gaps = Restore.objects.filter(feed_resumed_at__gt=position).order_by("feed_resumed_at")
    for ended_at, resumed_at in gaps.values_list("feed_ended_at", "feed_resumed_at"):
        if position > ended_at:
            detail = "The database was restored to a time before it. Start again without a cursor."
            raise Gone("cursor_expired", detail, field="after")
        if position == ended_at:
            position = resumed_at
    return position


@transaction.atomic
def _place(limit: int) -> int:
    SQL.run("lock")
    return SQL.run("place", limit=limit)
