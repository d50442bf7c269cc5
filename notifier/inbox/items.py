"""Reads, marks and withdraws items. `sending/inbox_items.py` writes them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import orjson

from notifier.inbox import changes
from notifier.models import Notification, Withdrawal
from notifier.sql import Statements

# A type that has become secret hides its items, as it hides its data in history.
_NOT_SECRET = "type <> ALL (ARRAY(SELECT id FROM notifier_notificationtype WHERE secret))"
_WITHDRAWN_AT = "(SELECT created_at FROM notifier_withdrawal WHERE notification_id = notification)"
_CHOSEN = """recipient = %(recipient)s AND coalesce(id = ANY(%(ids)s::bigint[]), true)
    AND coalesce(id <= %(newest)s::bigint, true)"""
SQL = Statements(__file__, not_secret=_NOT_SECRET, withdrawn_at=_WITHDRAWN_AT, chosen=_CHOSEN)


class Item(NamedTuple):
    recipient: int
    id: int
    notification: int
    type: str
    created_at: datetime
    read_at: datetime | None
    archived_at: datetime | None
    withdrawn_at: datetime | None
    # By the names of the template's parts. Those that are empty are left out.
    parts: dict[str, Any]


class Selection(NamedTuple):
    """Some of one person's items: those with these ids, or else all up to and with `newest`."""

    recipient: int
    ids: Sequence[int] | None = None
    newest: int | None = None


def latest(
    recipient: int,
    *,
    limit: int | None = None,
    before: int | None = None,
    unread: bool | None = None,
    archived: bool | None = None,
    withdrawn: bool | None = None,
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
        withdrawn=withdrawn,
        notifications=notifications,
    )
    return [
        Item._make([recipient, *columns, orjson.loads(shared or "{}") | orjson.loads(own or "{}")])
        for *columns, shared, own in rows
    ]


def count_unread(recipients: Sequence[int]) -> dict[int, int]:
    """Return the count of each of these people who still exists."""
    return dict(SQL.rows("count_unread", recipients=recipients))


def mark_read(items: Selection) -> None:
    """Mark items as read. One that has been read keeps its time."""
    _mark("mark_read", items)


def mark_unread(items: Selection) -> None:
    _mark("mark_unread", items)


def archive(items: Selection) -> None:
    _mark("archive", items)


def withdraw(notification: Notification) -> bool:
    """Hide a notification's items, also any still to be written. Return False if that is done.

    No index leads from a campaign to its millions of items, so the readers look for this one row.
    """
    _, is_new = Withdrawal.objects.get_or_create(notification=notification)
    if is_new and notification.recipient_id:
        changes.announce([notification.recipient_id])
    elif is_new:
        changes.announce_to_everyone()
    return is_new


def _mark(statement: str, items: Selection) -> None:
    if SQL.run(statement, **items._asdict()):
        changes.announce([items.recipient])
