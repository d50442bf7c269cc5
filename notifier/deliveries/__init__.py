"""Reads rows of the delivery table, always by key. `writes.py` changes them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import NamedTuple

from notifier.codes import Reason, Status
from notifier.delivery_keys import DeliveryKey
from notifier.models import Notification
from notifier.sql import Statements


class Delivery(NamedTuple):
    recipient: int
    notification: int
    address: int
    lease: int
    claimed_at: datetime
    day: date
    chunk: int
    template: int
    channel: int
    status: int
    reason: int
    attempts: int
    account: int
    resend: bool
    confirmed: bool
    variables: str | None
    message_id: str | None
    # None until `stats/backfill.py` has reached it.
    type: int | None

    @property
    def key(self) -> DeliveryKey:
        return DeliveryKey(self.recipient, self.notification, self.channel, self.address, self.day)

    @property
    def awaits_retry(self) -> bool:
        """Return whether the last attempt is known not to have arrived, and another is to come."""
        not_sent = self.reason in (Reason.UNDELIVERED, Reason.DECLINED, Reason.THROTTLED)
        return self.status == Status.PENDING and not_sent and not self.resend

    @property
    def is_in_doubt(self) -> bool:
        """Return whether a late report that the provider accepted this delivery should count."""
        waits = self.status == Status.PENDING and not self.awaits_retry
        return waits or self.status == Status.UNKNOWN


COLUMNS = ", ".join(Delivery._fields)
SQL = Statements(__file__, columns=COLUMNS)


def find(wanted: Iterable[tuple[int, int, date]]) -> defaultdict[tuple[int, int], list[Delivery]]:
    """Return the deliveries of each (recipient, notification, day), keyed by the first two."""
    by_day: defaultdict[date, set[tuple[int, int]]] = defaultdict(set)
    for recipient, notification, day in wanted:
        by_day[day].add((recipient, notification))
    found = defaultdict(list)
    for day, pairs in by_day.items():
        recipients, notifications = map(list, zip(*sorted(pairs), strict=True))
        for row in SQL.rows("find", day=day, recipients=recipients, notifications=notifications):
            found[row[:2]].append(Delivery(*row))
    return found


def of_recipient(recipient: int, notifications: Sequence[Notification]) -> list[Delivery]:
    ids, days = [n.pk for n in notifications], list({n.day for n in notifications})
    rows = SQL.rows("of_recipient", recipient=recipient, notifications=ids, days=days)
    return [Delivery(*row) for row in rows]


def lock(key: DeliveryKey) -> Delivery | None:
    rows = SQL.rows("lock", **key._asdict())
    return Delivery(*rows[0]) if rows else None


def mark_stale(chunks: Iterable[int]) -> None:
    """Mark chunks as stale, so that the tick counts them again."""
    if distinct := sorted(set(chunks) - {0}):
        SQL.run("mark_stale", chunks=distinct)
