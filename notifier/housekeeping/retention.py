"""Removes history that is older than NOTIFIER_RETENTION_DAYS, in short transactions.

A day goes as a whole, and only when none of its work is unfinished.
"""

import logging
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from notifier.deliveries import partitions
from notifier.inbox import changes as inbox_changes
from notifier.models import (
    Chunk,
    DeadLetter,
    DeliveryEvent,
    Engagement,
    Notification,
    ProviderMessage,
    RefusedRequests,
    Reply,
    UserEvent,
)
from notifier.notifications import audiences
from notifier.people import changes
from notifier.sql import Statements
from notifier.tracking import event_names, user_events

logger = logging.getLogger(__name__)
SQL = Statements(__file__)

# Callers are promised that an idempotency key lives this long, however short the history.
KEY_DAYS = 30
BATCH_SIZE = 2000
# What is left after this long waits for the next cleanup, so that the worker is free again.
SLICE_SECONDS = 240


def horizon(days: int | None = None) -> datetime:
    """Return the start of the oldest UTC day that is kept."""
    day = timezone.now().astimezone(UTC).date() - timedelta(
        days or settings.NOTIFIER_RETENTION_DAYS
    )
    return datetime(day.year, day.month, day.day, tzinfo=UTC)


def remove_old_history() -> None:
    if not SQL.column("try_lock")[0]:
        return
    deadline = time.monotonic() + SLICE_SECONDS
    try:
        for _ in _remove():
            if time.monotonic() > deadline:
                break
    finally:
        SQL.run("unlock")


def _remove() -> Iterator[object]:
    """Delete old history in batches, and yield after each, where it is safe to stop."""
    oldest = horizon()
    keys_since = horizon(max(KEY_DAYS, settings.NOTIFIER_RETENTION_DAYS))
    old_days = [day for day in partitions.days() if day < oldest.date()]
    in_use = SQL.column("days_in_use", days=old_days, before=keys_since.date())
    ended = Q(day__lt=oldest.date()) & ~Q(day__in=in_use)
    requested = Notification.objects.filter(ended).exclude(audiences.APPS_OWN)

    for day in sorted(set(old_days) - set(in_use)):
        # A chunk keeps its counts, which are all that is left to say of its people.
        for batch in _batches(
            Chunk.objects.filter(fanout__notification__day=day).exclude(members=[])
        ):
            yield batch.update(members=[])
        # A notification that stays for its key's sake must not keep its content.
        if day >= keys_since.date():
            for batch in _batches(requested.filter(day=day, data__isnull=False)):
                yield batch.update(data=None, metadata=None)
        partitions.drop(day)
        inbox_changes.announce_to_everyone()
        logger.info("Dropped the deliveries of %s", day)
    SQL.run("inbox_texts", before=oldest.date(), kept=partitions.days())

    while changes.remove_older(oldest):
        yield None
    reported_since = max(oldest, horizon(user_events.KEPT_DAYS))
    for batch in _oldest_first(UserEvent.objects.all(), reported_since):
        yield batch.filter(created_at__lt=reported_since).delete()
    yield event_names.unused_since(reported_since.date()).delete()
    for batch in _batches(RefusedRequests.objects.filter(period__lt=oldest)):
        yield batch.delete()
    for batch in _oldest_first(Reply.objects.all(), oldest):
        yield batch.filter(created_at__lt=oldest).delete()
    for batch in chain(
        _batches(Engagement.objects.filter(ended)),
        _batches(DeadLetter.objects.filter(ended)),
        _oldest_first(DeliveryEvent.objects.all(), oldest),
        _oldest_first(ProviderMessage.objects.all(), oldest),
        _batches(requested.filter(day__lt=keys_since.date(), created_at__lt=keys_since)),
    ):
        yield batch.filter(ended).only("pk").delete()


def _batches(rows: QuerySet[Any]) -> Iterator[QuerySet[Any]]:
    ids = rows.values_list("pk", flat=True).iterator(BATCH_SIZE)
    while batch := list(islice(ids, BATCH_SIZE)):
        yield rows.model.objects.filter(pk__in=batch)


def _oldest_first(rows: QuerySet[Any], until: datetime) -> Iterator[QuerySet[Any]]:
    """Walk a large table from its lowest id, which spares it an index on the day."""
    ahead = rows
    while head := list(ahead.order_by("pk").values_list("pk", "created_at")[:BATCH_SIZE]):
        last, created_at = head[-1]
        yield ahead.filter(pk__lte=last)
        if created_at >= until:
            return
        ahead = rows.filter(pk__gt=last)
