"""Builds the tasks that beat starts again and again.

Two workers may run the same one at once, so each step must be safe to run beside itself.
"""

import logging
import threading
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from celery import shared_task
from django.db import InterfaceError, OperationalError, close_old_connections

from notifier.runtime import heartbeats

logger = logging.getLogger(__name__)

P = ParamSpec("P")
Step = Callable[[], object]


def tick_task(name: str, *steps: Step) -> None:
    """Register a task for `settings.TICK_TASKS`, each of which beat starts once a second."""

    @shared_task(name=name)
    @at_most(1)
    def tick() -> None:
        # A step that fails shows as a missed tick.
        if run_steps(*steps):
            heartbeats.note_tick(name)


def at_most(runs: int) -> Callable[[Callable[P, None]], Callable[P, None]]:
    """Limit how many of a worker's threads a task may take, so that a slow one delays no other.

    A call over the limit does nothing. Beat or a tick asks for it again.
    """
    places = threading.Semaphore(runs)

    def decorate(task: Callable[P, None]) -> Callable[P, None]:
        @wraps(task)
        def limited(*args: P.args, **kwargs: P.kwargs) -> None:
            if places.acquire(blocking=False):
                try:
                    task(*args, **kwargs)
                finally:
                    places.release()

        return limited

    return decorate


def run_steps(*steps: Step) -> bool:
    """Run every step, even after one has failed. Return True if all succeeded."""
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
