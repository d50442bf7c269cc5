"""Sends a queue's due pending rows."""

import time
from collections import defaultdict
from collections.abc import Iterable

from django.conf import settings
from django.utils import timezone

from notifier import waking
from notifier.codes import Priority
from notifier.fanout import audiences
from notifier.models import Fanout, Notification
from notifier.pools import SENDING_QUEUES
from notifier.sending.dispatch import Dispatch, holding
from notifier.sending.prepare import Preparation
from notifier.sending.work import Batch, Target
from notifier.sql import Statements

SQL = Statements("sending")

BATCH_SIZE = 200
# How long a batch waits for allowance before it gives its rows and its worker back.
SLICE_SECONDS = 1.0


_gather_until: dict[str, float] = {}


def answer_wake(queue: str) -> None:
    """Under steady traffic a process lets rows gather, since ten cost little more than one."""
    time.sleep(max(0.0, _gather_until.pop(queue, 0) - time.monotonic()))
    if waking.answer(queue) and 0 < drain(queue) < BATCH_SIZE:
        urgent = SENDING_QUEUES[queue].priority == Priority.CRITICAL
        _gather_until[queue] = time.monotonic() + (0.15 if urgent else 0.4)


def drain(queue: str) -> int:
    """Takes one batch, and returns its number of rows."""
    started, seconds = time.monotonic(), settings.NOTIFIER_LEASE_SECONDS
    rows = SQL.rows("take", queue=queue, limit=BATCH_SIZE, seconds=seconds)
    if not rows:
        return 0
    if len(rows) == BATCH_SIZE:
        waking.wake([queue])
    batch = Batch(rows[0][0], SENDING_QUEUES[queue].channel, held_until=started + seconds)
    with holding(batch):
        notifications = load_notifications(row[3] for row in rows)
        parked = _park(batch, notifications.values())
        targets, orphans = [], []
        for _, _, pending, notification, recipient, address, fanout, chunk, fallback in sorted(
            rows
        ):
            if notification not in notifications:
                orphans.append(pending)
            elif notification not in parked:
                targets.append(
                    Target(
                        batch,
                        notifications[notification],
                        recipient,
                        fanout=fanout,
                        chunk=chunk,
                        pending=pending,
                        address=address,
                        fallback=fallback,
                    )
                )
        if orphans:
            SQL.run("delete_pending", ids=orphans, leases=[batch.lease])
        if targets:
            _load_facts(targets)
            preparation = Preparation(targets)
            attempts = [attempt for target in targets for attempt in preparation.attempts(target)]
            Dispatch(batch, started + SLICE_SECONDS).run(targets, attempts)
    return len(rows)


def wake_due_queues() -> None:
    waking.wake(SQL.column("due_queues", queues=list(SENDING_QUEUES)))


def load_notifications(ids: Iterable[int]) -> dict[int, Notification]:
    return Notification.objects.select_related("type", "wording").in_bulk(set(ids))


def _park(batch: Batch, notifications: Iterable[Notification]) -> list[int]:
    """Sets the rows of paused notifications aside, until they resume or expire."""
    now = timezone.now()
    paused = [
        n.pk
        for n in notifications
        if (n.paused or n.type.paused) and not n.cancelled_at and n.expires_at > now
    ]
    if paused:
        SQL.run("park", lease=batch.lease, notifications=paused)
    return paused


def _load_facts(targets: list[Target]) -> None:
    """A fan-out's retry says what is true now, not what was true at the first attempt."""
    by_fanout = defaultdict(list)
    for target in targets:
        if target.fanout:
            by_fanout[target.fanout].append(target)
    for fanout in Fanout.objects.filter(pk__in=by_fanout) if by_fanout else ():
        its_targets = by_fanout[fanout.pk]
        fanout.notification = its_targets[0].notification
        facts = audiences.of(fanout).facts(sorted({target.recipient for target in its_targets}))
        for target in its_targets:
            target.facts = facts.get(target.recipient)
