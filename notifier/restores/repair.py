"""Makes restored data safe to use. It all happens in the transaction that notices the restore."""

import logging
from collections.abc import Callable
from datetime import datetime
from functools import partial

from django.db import transaction

from notifier.models import NotificationType, Restore
from notifier.people import changes
from notifier.restores import high_water, holding, reports, sequences
from notifier.sql import Statements
from notifier.templating import restore_hold

logger = logging.getLogger(__name__)
SQL = Statements(__file__)

# Apps add theirs in `AppConfig.ready()`. A step is given the time up to which work may have been
# done and forgotten. It returns a sentence for on-call, or None if it found nothing to do.
APP_STEPS: list[Callable[[datetime], str | None]] = []


def run(backed_up_at: datetime, server_started_at: datetime) -> Restore:
    [now] = SQL.column("now")
    # This comes first, since the other steps write rows.
    sequences.move_on(now, high_water.last_values())
    feed_ended_at, feed_resumed_at = changes.skip_lost_positions(now)
    notes = [note for step in (*APP_STEPS, reports.about_triggers) if (note := step(now))]
    restore = Restore.objects.create(
        backed_up_at=backed_up_at,
        noticed_at=now,
        server_started_at=server_started_at,
        feed_ended_at=feed_ended_at,
        feed_resumed_at=feed_resumed_at,
        held=holding.hold_unsent(now),
        notes=notes,
    )
    for type in NotificationType.objects.order_by("pk"):
        restore_hold.apply(type)
    news = "The database was restored to %s. Marketing is held. Messages held as unknown: %s"
    transaction.on_commit(partial(logger.error, news, backed_up_at.isoformat(), restore.held))
    return restore
