"""Checks that workers are there, and that what is due is moving."""

import time
from collections.abc import Callable, Iterator
from datetime import timedelta

from django.db.models import OuterRef, Subquery
from django.db.models.functions import Now

from notifier.codes import Priority
from notifier.imports import uploads
from notifier.models import Caller
from notifier.models.callbacks import Callback
from notifier.monitoring import backlog
from notifier.monitoring.doctor.findings import Finding
from notifier.runtime import heartbeats, pools
from notifier.runtime.pools import SENDING_QUEUES

_LONGEST_TICK_SECONDS = 10
_LONGEST_WAIT_SECONDS = 60
_LONGEST_CRITICAL_WAIT_SECONDS = 30
_OVERDUE = timedelta(minutes=2)
# Longer than one batch of callbacks can take.
WATCH_SECONDS = 20.0

# What is overdue, by name, each with a value that changes whenever it is worked on.
Overdue = dict[str, object]


def workers() -> Iterator[Finding]:
    missing = [queue for queue in pools.needed() if not heartbeats.workers(queue)]
    if missing == pools.needed():
        yield Finding("No worker is running.", "Run `notifier worker all --beat`.")
        return
    for queue in missing:
        yield Finding(f"{queue} has no worker.", f"Run `notifier worker {queue}`.")
    age = heartbeats.tick_age()
    if age is None or age > _LONGEST_TICK_SECONDS:
        yield Finding(
            "The tick is not running, so reminders, campaigns and all but critical retries wait.",
            "Run `notifier beat`. If it is running, read the log of the control workers.",
        )


def queues() -> Iterator[Finding]:
    for line in backlog.by_queue():
        critical = SENDING_QUEUES[line.queue].priority == Priority.CRITICAL
        longest = _LONGEST_CRITICAL_WAIT_SECONDS if critical else _LONGEST_WAIT_SECONDS
        if line.oldest_seconds > longest:
            yield Finding(
                f"{line.queue} has {line.waiting:,} waiting, up to {line.oldest_seconds:.0f} s.",
                "If its accounts are healthy and below their rates, give it more workers.",
                minor=not critical,
            )
    for name in _standing_still(lambda: _overdue_callbacks() | _overdue_uploads()):
        yield Finding(
            f"{name} have been due for minutes, and are not moving.",
            "Read the log of the housekeeping workers, and restart them if they hang.",
        )


def _standing_still(look: Callable[[], Overdue]) -> list[str]:
    """Return the overdue work that does not move for a while. A long line may still be moving."""
    still, deadline = look(), time.monotonic() + WATCH_SECONDS
    while still and time.monotonic() < deadline:
        time.sleep(0.25)
        still = {name: state for name, state in look().items() if still.get(name) == state}
    return list(still)


def _overdue_callbacks() -> Overdue:
    owed = Callback.objects.filter(caller=OuterRef("pk"), due_at__lt=Now() - _OVERDUE)
    callers = Caller.objects.annotate(first=Subquery(owed.order_by("due_at").values("pk")[:1]))
    return {
        f"Callbacks to {name}": first
        for name, first in callers.values_list("name", "first")
        if first
    }


def _overdue_uploads() -> Overdue:
    """Return the state of overdue uploads. They count as one, since some wait behind others."""
    unfinished = uploads.unfinished().order_by("pk")
    if not unfinished.filter(created_at__lt=Now() - _OVERDUE).exists():
        return {}
    return {"Uploads": list(unfinished.values_list("pk", "state", "bytes_read", "counts"))}
