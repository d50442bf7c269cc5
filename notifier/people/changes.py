"""The feed of changes to consent.

Ids are drawn before a commit, so a reader that went by them could pass a change that commits late.
Each change therefore gets its position afterwards, from one process at a time.
"""

from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import Max, Min

from notifier.errors import Gone, Invalid
from notifier.models import ConsentChange
from notifier.sql import Statements

SQL = Statements(__file__)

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
    kept = ConsentChange.objects.aggregate(first=Min("position"), last=Max("position"))
    start = (kept["first"] or 1) - 1
    position = start if position is None else position
    if position > (kept["last"] or 0):
        raise Invalid("after", "This feed has not come so far. Start again without a cursor.")
    changes = [Change(*row) for row in SQL.rows("after", position=position, limit=limit)]
    if position < start or (changes and changes[0].position != position + 1):
        detail = "Changes after it are no longer kept. Start again without a cursor."
        raise Gone("cursor_expired", detail, field="after")
    # What only concerned someone who has since been erased is left out.
    shown = [c for c in changes if c.user_id or c.kind == ConsentChange.Kind.SUPPRESSION]
    return shown, changes[-1].position if changes else position


def remove_older(before: datetime) -> bool:
    """Delete one batch of old changes, and return True if there may be more."""
    placed = _place(_BATCH_SIZE)
    return max(placed, SQL.run("remove_oldest", before=before, limit=_BATCH_SIZE)) == _BATCH_SIZE


@transaction.atomic
def _place(limit: int) -> int:
    SQL.run("lock")
    return SQL.run("place", limit=limit)
