"""Has a critical worker find its own work, so that a code needs no Redis, beat or tick.

Wakes are still quicker. This thread does what they would have asked for, twice a second.
"""

import logging
import threading

from django.db import InterfaceError, OperationalError, connection

from notifier.codes import Priority
from notifier.runtime.pools import SENDING_QUEUES, queues_of
from notifier.sending import drain, recovery, watchdog

logger = logging.getLogger(__name__)

_SECONDS_APART = 0.5
_stopping = threading.Event()


def start(pool: str) -> None:
    """Start the poller and the watchdog as the pool needs.

    Call it once in each of a pool's processes.
    """
    if lane := SENDING_QUEUES.get(pool):
        watchdog.end_process_when_stuck()
        if lane.priority == Priority.CRITICAL:
            threading.Thread(target=_watch, args=[pool], name="poller", daemon=True).start()


def stop() -> None:
    """Stop taking work, and return once the current batch has been claimed."""
    _stopping.set()
    if drain.one_at_a_time.acquire(timeout=2 * drain.SLICE_SECONDS):
        drain.one_at_a_time.release()


def poll(pool: str) -> bool:
    """Send a batch of each of the pool's queues. Return True if one of them may hold more."""
    more = False
    for queue in queues_of(pool):
        recovery.recover_lapsed_leases(queue)
        more |= _drain_if_idle(queue) == drain.BATCH_SIZE
    return more


def _watch(pool: str) -> None:
    more = False
    while not _stopping.wait(0 if more else _SECONDS_APART):
        more = False
        try:
            more = poll(pool)
        except (OperationalError, InterfaceError) as error:
            logger.warning("Waiting for the database: %s", error)
            connection.close()
        except Exception:
            logger.exception("Could not look for due work")
            connection.close()


def _drain_if_idle(queue: str) -> int:
    if not drain.one_at_a_time.acquire(blocking=False):
        return 0
    try:
        return 0 if _stopping.is_set() else drain.drain(queue)
    finally:
        drain.one_at_a_time.release()
