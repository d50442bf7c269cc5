"""The once-a-second round that finds whatever is due. Running it twice does no harm."""

import logging
from collections.abc import Callable, Iterable

from django.db import InterfaceError, OperationalError, close_old_connections

from notifier import allowance, presence
from notifier.fanout import counts, lifecycle, planning, release
from notifier.sending import drain, recovery

logger = logging.getLogger(__name__)

Step = Callable[[], object]

_app_steps: list[Step] = []


def every_tick(step: Step) -> Step:
    """Adds an app's step. It must be quick, and safe to run beside itself."""
    _app_steps.append(step)
    return step


def tick() -> None:
    steps: list[Step] = [
        allowance.start_buckets,
        recovery.recover_lapsed_leases,
        drain.wake_due_queues,
        *_app_steps,
        planning.resume_planning,
        release.release_all,
        counts.recount_stale,
        lifecycle.end_due,
    ]
    # A step that fails shows as a missed tick.
    if run_steps(steps):
        presence.note_tick()


def run_steps(steps: Iterable[Step]) -> bool:
    """True if all succeed. One step's fault does not keep the others from running."""
    succeeded = [_run(step) for step in steps]
    return all(succeeded)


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
