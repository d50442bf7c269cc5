"""Keeps the first open, click and conversion of each person's notification.

Storing one touches no counter. The tick takes the new ones later, and counts them together.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

from notifier.models import Engagement
from notifier.sql import Statements

SQL = Statements(__file__)


class Occurrence(NamedTuple):
    recipient: int
    notification: int
    at: datetime


class Uncounted(NamedTuple):
    recipient: int
    notification: int
    day: date
    kind: str


def record(kind: Engagement.Kind, occurrences: Sequence[Occurrence]) -> None:
    """Store opens or clicks, except of a test, or of a message that cannot have arrived."""
    SQL.run("report", kind=kind.value, **_columns(occurrences))


def record_conversions(occurrences: Sequence[Occurrence]) -> None:
    """Store conversions.

    Call it in the transaction that took their events, which holds an erasure off.
    """
    if occurrences:
        SQL.run("convert", kind=Engagement.Kind.CONVERTED.value, **_columns(occurrences))


def take_uncounted(limit: int) -> list[Uncounted]:
    """Take engagements that have not been counted. Call it in the transaction that counts them."""
    return [Uncounted(*row) for row in SQL.rows("take_uncounted", limit=limit)]


def by_notification(recipient: int, notifications: Sequence[int]) -> dict[int, list[Engagement]]:
    found = defaultdict(list)
    own = Engagement.objects.filter(recipient_id=recipient, notification_id__in=notifications)
    for engagement in own.order_by("at"):
        found[engagement.notification_id].append(engagement)
    return found


def _columns(occurrences: Sequence[Occurrence]) -> dict[str, Any]:
    recipients, notifications, times = map(list, zip(*occurrences, strict=True))
    return {"recipients": recipients, "notifications": notifications, "times": times}
