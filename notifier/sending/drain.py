"""Sends a queue's due pending rows."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date

from django.conf import settings
from django.utils import timezone

from notifier import pending
from notifier.codes import PendingKind, Priority
from notifier.models import Fanout, Notification
from notifier.notifications import audiences, loading
from notifier.notifications.digests import contents
from notifier.notifications.triggers import stopping
from notifier.runtime import waking
from notifier.runtime.pools import QUEUES
from notifier.sending import poison, streams
from notifier.sending.dispatch import Dispatch, holding
from notifier.sending.prepare import Preparation
from notifier.sending.work import Attempt, Batch, Target

BATCH_SIZE = 200
# How long a batch waits for a rate limit before it gives its rows and its worker back.
SLICE_SECONDS = 1.0

# Held while a thread drains, since a critical worker's poller does that too.
one_at_a_time = threading.Lock()
_gather_until: dict[str, float] = {}


class RowBatch(Batch):
    """A batch of pending rows. Each row is closed as soon as its own attempts have ended."""

    records_stops = True
    is_one_notification = False
    # Few calls are under way for them, so an account that is full is one that hangs.
    passes_full_accounts = True

    def call_limit(self, concurrency: int) -> int:
        return concurrency

    def claim_groups(self, attempts: Sequence[Attempt]) -> list[Sequence[Attempt]]:
        """Split attempts into groups that one claim statement can take.

        A statement writes to one day, and counts one notification against a person's cap.
        """
        groups: defaultdict[tuple[int, date], list[Attempt]] = defaultdict(list)
        turns: dict[tuple[int, int], int] = {}
        taken: Counter[tuple[int, int]] = Counter()
        seen = set()
        for attempt in attempts:
            key, type = attempt.key, attempt.target.notification.type
            if type.cap_count and key[:2] not in turns:
                turns[key[:2]] = taken[key.recipient, type.pk]
                taken[key.recipient, type.pk] += 1
            turn = turns.get(key[:2], 0)
            while (turn, key) in seen:
                turn += 1
            seen.add((turn, key))
            groups[turn, key.day].append(attempt)
        return [group for _, group in sorted(groups.items())]


def answer_wake(queue: str) -> None:
    """Send one batch. Under steady traffic it first lets rows gather: ten cost as much as one."""
    time.sleep(max(0.0, _gather_until.pop(queue, 0) - time.monotonic()))
    with one_at_a_time:
        taken = drain(queue) if waking.answer(queue) else 0
    if 0 < taken < BATCH_SIZE:
        urgent = QUEUES[queue].priority == Priority.CRITICAL
        # Codes that come one at a time do not wait at all.
        seconds = min(0.03 * (taken - 1), 0.15) if urgent else 0.4
        _gather_until[queue] = time.monotonic() + seconds


def drain(queue: str) -> int:
    """Lease and send one batch, and return its number of rows."""
    started, seconds = time.monotonic(), settings.NOTIFIER_LEASE_SECONDS
    if not (rows := _take(queue, seconds)):
        return 0
    if len(rows) == BATCH_SIZE:
        waking.wake([queue])
    batch = RowBatch(rows[0].lease, QUEUES[queue].channel, held_until=started + seconds)
    with holding(batch):
        notifications = loading.load(row.notification for row in rows)
        postponed = contents.close_or_refresh(notifications.values())
        stopping.check_before_sending(notifications.values())
        parked = _park(batch, notifications.values())
        # An erasure takes the notification away.
        erased = [row.id for row in rows if row.notification not in notifications]
        pending.delete_leased(erased, [batch.lease])
        batch.rows = _with_variables(
            [
                _target(row, batch, notifications[row.notification])
                for row in rows
                if row.notification in notifications and row.notification not in parked
            ]
        )
        for target in batch.rows:
            if target.notification.id in postponed:
                batch.defer(target, timezone.now())
        if targets := [target for target in batch.rows if target not in batch.deferred]:
            preparation = Preparation(targets)
            attempts = [attempt for target in targets for attempt in preparation.attempts(target)]
            Dispatch(batch, preparation, started + SLICE_SECONDS).run(attempts)
    return len(rows)


def wake_due_queues() -> None:
    waking.wake(queue for queue in QUEUES if streams.due(queue))


def _take(queue: str, lease_seconds: float) -> list[pending.Leased]:
    oldest = dict(streams.due(queue))
    return pending.lease(queue, oldest, BATCH_SIZE, lease_seconds) if oldest else []


def _target(row: pending.Leased, batch: Batch, notification: Notification) -> Target:
    return Target(
        batch,
        notification,
        row.recipient,
        fanout=row.fanout,
        chunk=row.chunk,
        pending=row.id,
        address=row.address,
        kind=PendingKind(row.kind),
        earlier_attempts=row.earlier_attempts,
        has_lapsed=row.lapsed,
        crashes=row.crashes,
    )


def _park(batch: Batch, notifications: Iterable[Notification]) -> list[int]:
    """Set the rows of paused notifications aside, until they resume or expire."""
    now = timezone.now()
    paused = [
        n.pk
        for n in notifications
        if (n.paused or n.type.paused) and not n.cancelled_at and n.expires_at > now
    ]
    if paused:
        pending.park(batch.lease, paused)
    return paused


def _with_variables(targets: list[Target]) -> list[Target]:
    """Reload the variables of fan-out retries, so that a retry says what is true now."""
    by_fanout, reloaded = defaultdict(list), dict[Target, Target]()
    for target in targets:
        if target.fanout:
            by_fanout[target.fanout].append(target)
    for fanout in Fanout.objects.filter(pk__in=by_fanout) if by_fanout else ():
        retries = by_fanout[fanout.pk]
        fanout.notification = retries[0].notification
        try:
            variables = audiences.for_fanout(fanout).variables(
                sorted({target.recipient for target in retries})
            )
        except Exception as error:
            fault = poison.describe(error, fanout.notification)
            reloaded |= {t: t._replace(fault=fault) for t in retries}
        else:
            reloaded |= {t: t._replace(variables=variables.get(t.recipient)) for t in retries}
    return [reloaded.get(target, target) for target in targets]
