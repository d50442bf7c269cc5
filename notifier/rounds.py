"""The two rounds that beat starts again and again, with every step that the core has in them.

An app adds its own steps in `AppConfig.ready()`. Two rounds may run at once, so each step must be
safe to run beside itself.
"""

import logging
from collections.abc import Callable, Sequence

from django.contrib.sessions.backends.db import SessionStore
from django.db import InterfaceError, OperationalError, close_old_connections

from notifier.accounts import allowance
from notifier.callbacks import outbox
from notifier.deliveries import partitions
from notifier.fanout import counts, ending, planning, release
from notifier.housekeeping import retention, sweeping
from notifier.imports import uploads
from notifier.notifications import attachments, limits
from notifier.people import erasures
from notifier.runtime import presence
from notifier.sending import drain, recovery

logger = logging.getLogger(__name__)

Step = Callable[[], object]


class Round:
    def __init__(self, *, first: Sequence[Step], last: Sequence[Step]) -> None:
        """The apps' steps run between these."""
        self._first = list(first)
        self._last = last

    def add(self, step: Step) -> Step:
        self._first.append(step)
        return step

    def run(self) -> bool:
        """True if all succeed. One step's fault does not keep the others from running."""
        succeeded = [_run(step) for step in (*self._first, *self._last)]
        return all(succeeded)


# Once a second, to find whatever is due. Its steps must be quick.
_TICK = Round(
    first=[
        allowance.start_buckets,
        recovery.recover_lapsed_leases,
        drain.wake_due_queues,
        erasures.finish_erasures,
        outbox.wake_due_callers,
        uploads.wake_for_uploads,
    ],
    last=[planning.resume_planning, release.release_all, counts.recount_stale, ending.end_due],
)
# Every ten minutes. Its steps work in batches, and keep history back to `retention.horizon()`.
_TIDY = Round(
    first=[
        partitions.create_ahead,
        SessionStore.clear_expired,
        outbox.drop_stale,
        uploads.prune_uploads,
    ],
    last=[
        retention.remove_old_history,
        attachments.remove_orphaned_attachments,
        limits.remove_lapsed_counters,
        sweeping.sweep_people,
    ],
)

every_tick = _TICK.add
every_tidy = _TIDY.add


def tick() -> None:
    # A step that fails shows as a missed tick.
    if _TICK.run():
        presence.note_tick()


def tidy() -> bool:
    """False if a step failed."""
    succeeded = _TIDY.run()
    presence.note_housekeeping(succeeded)
    return succeeded


def _run(step: Step) -> bool:
    try:
        step()
    except (OperationalError, InterfaceError) as error:
        logger.warning("Could not %s: %s", step.__name__, error)
        close_old_connections()
    except Exception:
        logger.exception("Could not %s", step.__name__)
    else:
        return True
    return False
