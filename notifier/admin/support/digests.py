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


class Gathered(NamedTuple):
    at: datetime
    public_id: str
    idempotency_key: str
    data: str
    left_out: str
    is_sought: bool


@dataclass
class Events:
    total: int = 0
    left_out: int = 0
    shown: list[Gathered] = field(default_factory=list)

    @property
    def more(self) -> int:
        return self.total - len(self.shown)


def events_of(records: Iterable[Record], sought: Sequence[int]) -> dict[int, Events]:
    """Return each digest's first items, and any that was searched for, by the digest's id."""
    kinds = (NotificationKind.OPEN_DIGEST, NotificationKind.CLOSED_DIGEST)
    digests = {r.notification.pk: r for r in records if r.notification.kind in kinds}
    if not digests:
        return {}
    rows = SQL.rows("first_events", digests=list(digests), most=_SHOWN, sought=list(sought))
    events = Notification.objects.in_bulk([row[1] for row in rows])
    found: dict[int, Events] = {}
    for digest, pk, reason, total, left_out in (row for row in rows if row[1] in events):
        event, record = events[pk], digests[digest]
        is_shown = event.data is not None and not record.is_secret
        data = json.dumps(event.data, ensure_ascii=False) if is_shown else ""
        found.setdefault(digest, Events(total, left_out)).shown.append(
            Gathered(
                event.created_at,
                public_id(pk, record.recipient.pk),
                "" if record.is_secret else event.idempotency_key or "",
                Truncator(data).chars(_DATA_CHARACTERS),
                Reason(reason).label if reason else "",
                is_sought=pk in sought,
            )
        )
    return found
