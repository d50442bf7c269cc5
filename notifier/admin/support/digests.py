"""Folds a digest's items into its one line of the timeline."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from django.utils.text import Truncator

from notifier.codes import NotificationKind, Reason
from notifier.delivery_keys import public_id
from notifier.models import Notification
from notifier.notifications.history import Record
from notifier.sql import Statements

SQL = Statements(__file__)

_SHOWN = 50
_DATA_CHARACTERS = 300


class ShownItem(NamedTuple):
    at: datetime
    public_id: str
    idempotency_key: str
    data: str
    # Why the message does not show it.
    remark: str
    is_sought: bool


@dataclass
class Items:
    total: int = 0
    left_out: int = 0
    # Those past the most that a message carries.
    only_counted: int = 0
    shown: list[ShownItem] = field(default_factory=list)

    @property
    def more(self) -> int:
        return self.total - len(self.shown)


def items_of(records: Iterable[Record], sought: Sequence[int]) -> dict[int, Items]:
    """Return each digest's first items, and any that was searched for, by the digest's id."""
    kinds = (NotificationKind.OPEN_DIGEST, NotificationKind.CLOSED_DIGEST)
    digests = {r.notification.pk: r for r in records if r.notification.kind in kinds}
    if not digests:
        return {}
    rows = SQL.rows("first_items", digests=list(digests), most=_SHOWN, sought=list(sought))
    items = Notification.objects.in_bulk([row[1] for row in rows])
    found: dict[int, Items] = {}
    for digest, pk, reason, place, total, left_out in (row for row in rows if row[1] in items):
        item, record = items[pk], digests[digest]
        is_shown = item.data is not None and not record.is_secret
        data = json.dumps(item.data, ensure_ascii=False) if is_shown else ""
        carried = _carried(record.notification, total - left_out)
        remark = "Counted, but not shown" if place > carried else ""
        found.setdefault(digest, Items(total, left_out, total - left_out - carried)).shown.append(
            ShownItem(
                item.created_at,
                public_id(pk, record.recipient.pk),
                "" if record.is_secret else item.idempotency_key or "",
                Truncator(data).chars(_DATA_CHARACTERS),
                Reason(reason).label if reason else remark,
                is_sought=pk in sought,
            )
        )
    return found


def _carried(digest: Notification, counted: int) -> int:
    """Return how many of the items that a digest counts were given to its template."""
    if digest.kind == NotificationKind.CLOSED_DIGEST and digest.data:
        return min(counted, len(digest.data["items"]))
    return counted
