"""Counts people, from counters on the chunks. Each counts once, by their best delivery."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from notifier.codes import ChunkState, Reason
from notifier.deliveries import groups
from notifier.models import Chunk, Notification
from notifier.sql import Statements

SQL = Statements(__file__, group=groups.OF_DELIVERY)

# The failures that are worth a retry. A dead, bounced or suppressed address would only fail again.
RETRYABLE = [
    Reason.TEMPLATE_ERROR,
    Reason.NO_PROVIDER,
    Reason.REJECTED,
    Reason.RETRIES_EXHAUSTED,
    Reason.UNDELIVERED,
    Reason.INTERNAL_ERROR,
]
_SLICE_SECONDS = 0.3


class GroupCount(NamedTuple):
    people: int = 0
    sent: int = 0


@dataclass(frozen=True)
class Counts:
    audience: int = 0
    sent: int = 0
    failed: int = 0
    unknown: int = 0
    skipped: int = 0
    not_reached: int = 0
    # Those who were skipped or failed, by the code of their reason.
    reasons: dict[str, int] = field(default_factory=dict)

    @property
    def pending(self) -> int:
        ended = self.sent + self.failed + self.unknown + self.skipped + self.not_reached
        return self.audience - ended

    @property
    def retryable(self) -> int:
        """Return how many of the failed are worth a retry."""
        return sum(self.reasons.get(reason.code, 0) for reason in RETRYABLE)


def total(fanout_ids: Iterable[int]) -> Counts:
    """Return the counts of these fan-outs, added up."""
    *totals, by_reason = SQL.rows("counts", fanouts=list(fanout_ids))[0]
    reasons = Counter({Reason(int(code)).code: n for code, n in (by_reason or {}).items()})
    audience, sent, failed, unknown, skipped, not_reached = (total or 0 for total in totals)
    return Counts(
        audience, sent, failed, unknown, skipped, not_reached, dict(reasons.most_common())
    )


def by_fanout(fanout_ids: Iterable[int]) -> dict[int, Counts]:
    """Return each fan-out's counts.

    The reasons and those not reached are left out, since they cost more to find.
    """
    return {pk: Counts(*sums) for pk, *sums in SQL.rows("by_fanout", fanouts=list(fanout_ids))}


def failed_shares() -> dict[str, float]:
    """Return, by type, the largest share of retryable failures in any send that has not expired."""
    return dict(SQL.rows("failed_shares", retryable=RETRYABLE))


def recount(chunk_id: int, notification: Notification) -> None:
    """Count a chunk's people. Lock it first, or a change made meanwhile could go uncounted."""
    of_notification = {"notification": notification.pk, "day": notification.day}
    SQL.run("recount", chunk=chunk_id, retryable=RETRYABLE, **of_notification)
    if notification.split:
        _recount_groups(chunk_id, notification)


def write_off(notifications: Iterable[int]) -> None:
    """Count the retryable failures of these notifications' fan-outs so far as not reached."""
    SQL.run("write_off", notifications=list(notifications))


def recount_stale() -> None:
    deadline = time.monotonic() + _SLICE_SECONDS
    # A chunk that is about to close is counted then.
    closing = Q(state=ChunkState.CLOSING, worked_at__gt=timezone.now() - timedelta(seconds=2))
    stale = Chunk.objects.filter(stale=True).exclude(closing)
    for chunk_id in stale.order_by("worked_at").values_list("pk", flat=True)[:500]:
        with transaction.atomic():
            locked = stale.select_for_update(no_key=True, skip_locked=True, of=["self"])
            chunk = (
                locked.select_related("fanout__notification")
                .defer("members")
                .filter(pk=chunk_id)
                .first()
            )
            if chunk:
                recount(chunk_id, chunk.fanout.notification)
        if time.monotonic() > deadline:
            return


def by_group(notification: int) -> dict[int, GroupCount]:
    rows = SQL.rows("group_totals", notification=notification)
    return {group: GroupCount(people, sent) for group, people, sent in rows}


def _recount_groups(chunk_id: int, notification: Notification) -> None:
    SQL.run("recount_groups", chunk=chunk_id, notification=notification.pk, day=notification.day)
