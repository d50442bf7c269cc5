"""Removes history that is older than NOTIFIER_RETENTION_DAYS, in short transactions.

A day goes as a whole, and only when none of its work is unfinished.
"""

import logging
import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from notifier import partitions
from notifier.models import DeadLetter, Event, Notification, ProviderMessage
from notifier.sql import Statements

logger = logging.getLogger(__name__)
SQL = Statements("retention")

# Callers are promised that an idempotency key lives this long, however short the history.
KEY_DAYS = 30
BATCH_SIZE = 2000
# What is left after this long waits for the next round, so that the worker is free again.
SLICE_SECONDS = 240

# Removes one batch, and says whether there may be more.
_Batch = Callable[[], object]


def horizon(days: int | None = None) -> datetime:
    """The start of the oldest UTC day that is kept."""
    day = timezone.now().astimezone(UTC).date() - timedelta(
        days or settings.NOTIFIER_RETENTION_DAYS
    )
    return datetime(day.year, day.month, day.day, tzinfo=UTC)


def remove_old_history() -> None:
    if not SQL.column("try_lock")[0]:
        return
    try:
        _remove(deadline=time.monotonic() + SLICE_SECONDS)
    finally:
        SQL.run("unlock")


def _remove(deadline: float) -> None:
    def finish(batch: _Batch) -> bool:
        """False if time ran out first."""
        while time.monotonic() < deadline:
            if not batch():
                return True
        return False

    oldest = horizon()
    in_use = set(SQL.column("days_in_use", horizon=oldest.date()))
    keys_since = horizon(max(KEY_DAYS, settings.NOTIFIER_RETENTION_DAYS))
    for day in partitions.days():
        if day < oldest.date() and day not in in_use:
            # A notification that stays for its key's sake must not keep its content.
            steps = ["forget_members", *(["erase_data"] if day >= keys_since.date() else [])]
            if all(finish(partial(SQL.run, s, day=day, limit=BATCH_SIZE)) for s in steps):
                partitions.drop(day)
                logger.info("Dropped the deliveries of %s", day)

    finish(partial(_delete_some, _ended(DeadLetter.objects.all(), oldest, in_use)))
    for notes in (Event.objects.all(), ProviderMessage.objects.all()):
        finish(_Sweep(notes, oldest, in_use))
    singles = Notification.objects.filter(recipient__isnull=False, created_at__lt=keys_since)
    finish(partial(_delete_some, _ended(singles, keys_since, in_use).order_by("day")))


def _ended(rows: QuerySet[Any], oldest: datetime, in_use: set[date]) -> QuerySet[Any]:
    return rows.filter(day__lt=oldest.date()).exclude(day__in=in_use)


def _delete_some(rows: QuerySet[Any]) -> bool:
    ids = list(rows.values_list("pk", flat=True)[:BATCH_SIZE])
    rows.model.objects.filter(pk__in=ids).only("pk").delete()
    return len(ids) == BATCH_SIZE


class _Sweep:
    """Walks a large table from its lowest id, which spares it an index on the day."""

    def __init__(self, rows: QuerySet[Any], oldest: datetime, in_use: set[date]) -> None:
        self._rows = rows.order_by("pk")
        self._oldest = oldest
        self._in_use = in_use
        self._after = 0

    def __call__(self) -> bool:
        ahead = self._rows.filter(pk__gt=self._after)
        head = list(ahead.values_list("pk", "created_at")[:BATCH_SIZE])
        if not head:
            return False
        self._after, created_at = head[-1]
        _ended(ahead.filter(pk__lte=self._after), self._oldest, self._in_use).delete()
        return created_at < self._oldest
