"""Runs a housekeeping task in a thread of its own, so that its process is free for the next.

These tasks wait for minutes on receivers and on PostgreSQL. No number of processes would be enough
if each held one.
"""

import logging
import sys
import threading
import time
from functools import cached_property
from typing import Any

from celery import Task, signals
from django.db import connections

logger = logging.getLogger(__name__)

_THREAD_NAME = "errand"
_SHUTDOWN_SECONDS = 5


class Errand(Task):
    """Pass it as a task's `base`."""

    # How many may run in one process. Another is dropped, and asked for again by its round.
    at_once = sys.maxsize

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        # Or each query of the other threads would wait 5 ms for one that is reading a file.
        sys.setswitchinterval(0.0005)
        threading.Thread(
            target=self._do, args=(args, kwargs), name=_THREAD_NAME, daemon=True
        ).start()

    @cached_property
    def _places(self) -> threading.Semaphore:
        return threading.Semaphore(self.at_once)

    def _do(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not self._places.acquire(blocking=False):
            return
        try:
            self.run(*args, **kwargs)
        except Exception:
            logger.exception("Task %s failed", self.name)
        finally:
            self._places.release()
            connections.close_all()


@signals.worker_process_shutdown.connect
def _let_short_errands_finish(**_: Any) -> None:
    """The others are taken up again from their rows."""
    deadline = time.monotonic() + _SHUTDOWN_SECONDS
    for thread in threading.enumerate():
        if thread.name == _THREAD_NAME:
            thread.join(max(0, deadline - time.monotonic()))
