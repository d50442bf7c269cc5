"""Stores the events that callers report, such as a purchase. Apps compare them with their goals."""

from datetime import datetime, timedelta
from math import ceil
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from notifier.errors import Invalid, LimitReached
from notifier.models import Recipient
from notifier.people import recipients
from notifier.sql import Statements

SQL = Statements(__file__)

MOST_A_DAY = 1000
# Or as long as other history, if that is shorter. A conversion outlives its event.
KEPT_DAYS = 30
# A caller's clock may be a little ahead of ours.
MOST_MINUTES_AHEAD = 5


class Reported(NamedTuple):
    recipient: int
    name: str
    at: datetime


@transaction.atomic
def report(recipient: Recipient, name: str, at: datetime | None = None) -> None:
    """Store a user's event. A repeat with the same `at` stores nothing, and is never refused."""
    if at and at > timezone.now() + timedelta(minutes=MOST_MINUTES_AHEAD):
        raise Invalid("at", f"Must not be over {MOST_MINUTES_AHEAD} minutes in the future.")
    recipients.lock(recipient)
    if not SQL.run("add", recipient=recipient.pk, name=name, at=at):
        return
    [(today, seconds_left)] = SQL.rows("last_day", recipient=recipient.pk)
    if today > MOST_A_DAY:
        seconds = max(1, ceil(seconds_left))
        raise LimitReached(
            f"A user may have {MOST_A_DAY:,} events in 24 hours. Try again in {seconds:,} s.",
            retry_after=seconds,
        )


def take_new(limit: int) -> list[Reported]:
    """Take events that have not been handled. Call it in the transaction that handles them."""
    return [Reported(*row) for row in SQL.rows("take_new", limit=limit)]
