"""Reads and marks one person's items. `sending/inbox_items.py` writes them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import orjson

from notifier.sql import Statements

# A type that has become secret hides its items, as it hides its data in history.
_NOT_SECRET = "type <> ALL (ARRAY(SELECT id FROM notifier_notificationtype WHERE secret))"
SQL = Statements(__file__, not_secret=_NOT_SECRET)


class Item(NamedTuple):
    recipient: int
    id: int
    notification: int
    type: str
    created_at: datetime
    read_at: datetime | None
    archived_at: datetime | None
    # By the names of the template's parts. Those that are empty are left out.
    parts: dict[str, Any]


def latest(
    recipient: int,
    *,
    limit: int | None = None,
    before: int | None = None,
    unread: bool | None = None,
    archived: bool | None = None,
    notifications: Sequence[int] | None = None,
) -> list[Item]:
    """Return a person's items, newest first. A filter that is None lets every item through."""
    rows = SQL.rows(
        "latest",
        recipient=recipient,
        limit=limit,
        before=before,
        unread=unread,
        archived=archived,
        notifications=notifications,
    )
    return [
        Item._make([recipient, *columns, orjson.loads(shared or "{}") | orjson.loads(own or "{}")])
        for *columns, shared, own in rows
    ]


def count_unread(recipient: int) -> int:
    return SQL.column("count_unread", recipient=recipient)[0]


def mark_read(recipient: int, ids: Sequence[int] | None) -> None:
    """Mark these items as read, or all of them with None. One that has been read keeps its time."""
    SQL.run("mark_read", recipient=recipient, ids=ids)


def archive(recipient: int, ids: Sequence[int] | None) -> None:
    SQL.run("archive", recipient=recipient, ids=ids)
