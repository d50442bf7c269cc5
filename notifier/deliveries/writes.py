"""Writes the delivery table. No other module changes it.

The functions for many rows take one list for each column, which is what their statements read.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import orjson

from notifier import deliveries, pending
from notifier.codes import Reason, Status
from notifier.deliveries import Delivery
from notifier.delivery_keys import DeliveryKey
from notifier.models import DeadLetter, Notification
from notifier.sql import Statements

SQL = Statements(__file__)


def claim(**columns: Any) -> dict[int, int]:
    """Run the claim. Return the reason of each row that must not be sent, by position from 1."""
    return dict(SQL.rows("claim", **columns))


def accept(
    keys: Sequence[DeliveryKey], message_ids: Mapping[int, str | None], lease: int, confirmed: bool
) -> list[int]:
    """Mark one notification's deliveries as sent. `message_ids` is by address.

    Return the addresses whose deliveries no longer belong to this lease.
    """
    return SQL.column(
        "accept",
        recipients=[key.recipient for key in keys],
        notification=keys[0].notification,
        channel=int(keys[0].channel),
        day=keys[0].day,
        lease=lease,
        confirmed=confirmed,
        message_ids=orjson.dumps(message_ids, option=orjson.OPT_NON_STR_KEYS).decode(),
    )


def record(**columns: Any) -> list[int]:
    """Store outcomes. Return the positions, from 1, of rows that their lease has lost."""
    return SQL.column("record", **columns)


def deliver_to_inbox(keys: Sequence[DeliveryKey]) -> None:
    """Mark one day's claimed inbox deliveries as delivered."""
    SQL.run(
        "deliver_to_inbox",
        recipients=[key.recipient for key in keys],
        notifications=[key.notification for key in keys],
        address=keys[0].address,
        day=keys[0].day,
    )


def move(delivery: Delivery, status: Status, reason: Reason = Reason.NONE) -> None:
    """Store a locked delivery with a new status, and have its chunk counted again."""
    SQL.run("store", **delivery._replace(status=status.value, reason=reason.value)._asdict())
    if delivery.chunk and {delivery.status, status} != {Status.SENT, Status.DELIVERED}:
        deliveries.mark_stale([delivery.chunk])


def resolve(delivery: Delivery, status: Status, reason: Reason = Reason.NONE) -> None:
    """Record a locked delivery's end, and delete its waiting retry and its dead letter."""
    if delivery.status in (Status.PENDING, Status.UNKNOWN, Status.FAILED):
        DeadLetter.objects.filter(**DeadLetter.columns(delivery.key)).delete()
        pending.delete_retry(delivery.key)
    move(delivery, status, reason)
    if not delivery.chunk:
        SQL.run("queue_callback", notification=delivery.notification)


def restart(notification: Notification, ended: Sequence[Delivery]) -> list[tuple[Any, ...]]:
    """Make ended deliveries pending again, unless their status has changed since they were read.

    Return the recipient, channel, address, chunk and attempts of each that was restarted.
    """
    own = {"notification": notification.pk, "day": notification.day}
    restarted = SQL.rows(
        "restart",
        recipients=[delivery.recipient for delivery in ended],
        channels=[delivery.channel for delivery in ended],
        addresses=[delivery.address for delivery in ended],
        statuses=[delivery.status for delivery in ended],
        **own,
    )
    if unaddressed := [recipient for recipient, _, address, *_ in restarted if not address]:
        SQL.run("delete_unaddressed", recipients=unaddressed, **own)
    return restarted


def hold_after_restore(chunks: Mapping[DeliveryKey, int]) -> list[DeliveryKey]:
    """Make deliveries unknown, each given with its chunk. Return those that had not yet ended."""
    rows = orjson.dumps([key._asdict() | {"chunk": chunk} for key, chunk in chunks.items()])
    return [DeliveryKey(*row) for row in SQL.rows("hold_after_restore", rows=rows.decode())]


def anonymize(recipients: list[int]) -> None:
    """Clear what erased people's deliveries say about them. The rows stay, as counts."""
    SQL.run("anonymize", recipients=recipients)


def note_complaint(key: DeliveryKey) -> None:
    SQL.run("note_complaint", **key._asdict())


def backfill(day: date, after: int, through: int) -> None:
    """Fill in what the daily counts need of a day's older deliveries, for a range of recipients."""
    SQL.run("backfill", day=day, after=after, through=through)
