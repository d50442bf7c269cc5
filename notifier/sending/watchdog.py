"""Frees a thread that one message has trapped, as in an endless loop.

It first raises `Stuck` in that thread, which ends the one message. If that does not help, it ends
the process: the pool starts another, and recovery takes the work over.
"""

import ctypes
import faulthandler
import logging
import os
import threading
import time
from functools import cache

logger = logging.getLogger(__name__)

LOOK_SECONDS = 1.0
SECONDS_TO_INTERRUPT = 3
INTERRUPTS_BEFORE_EXIT = 3
_LOCKED_OUT_SECONDS = 20


class Stuck(BaseException):
    """Raised in a stuck thread.

    It is no `Exception`, so a loop that catches those cannot swallow it.
    """


class Watch:
    """One thread's work. The thread sets `step` to whatever it begins, and to None when idle."""

    def __init__(self, *, may_wait: bool) -> None:
        """Watch the calling thread.

        If it `may_wait`, as for the database, only processor time counts.
        """
        self.step: object = None
        self._may_wait = may_wait
        self._thread = threading.get_ident()
        self._seen: object = None
        self._seconds, self._interrupts = 0.0, 0
        _watchdog().watches.append(self)

    def look(self, processor_seconds: float) -> None:
        step, seen = self.step, self._seen
        self._seen = step
        if step is None or step is not seen:
            self._seconds, self._interrupts = 0.0, 0
            return
        # Not by the clock, or a process that was frozen would be taken for stuck.
        self._seconds += processor_seconds if self._may_wait else LOOK_SECONDS
        if self._seconds < SECONDS_TO_INTERRUPT:
            return
        if self._interrupts >= INTERRUPTS_BEFORE_EXIT and _watchdog().may_exit:
            logger.error("A thread is stuck beyond help, so this process ends")
            os._exit(1)
        self._seconds, self._interrupts = 0.0, self._interrupts + 1
        thread, error = ctypes.c_ulong(self._thread), ctypes.py_object(Stuck)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)


_own = threading.local()


def own_watch(*, may_wait: bool) -> Watch:
    """Return the calling thread's watch."""
    if not hasattr(_own, "watch"):
        _own.watch = Watch(may_wait=may_wait)
    return _own.watch


def end_process_when_stuck() -> None:
    """Let the watchdog end this process. Call it only in a pool's processes, which are replaced."""
    _watchdog().may_exit = True


class _Watchdog:
    def __init__(self) -> None:
        self.watches: list[Watch] = []
        self.may_exit = False
        threading.Thread(target=self._run, name="watchdog", daemon=True).start()

    def _run(self) -> None:
        while True:
            if self.may_exit:
                # For compiled code that never lets this thread run. Each call resets the timer.
                faulthandler.dump_traceback_later(_LOCKED_OUT_SECONDS, exit=True, file=2)
            before = time.process_time()
            time.sleep(LOOK_SECONDS)
            used = time.process_time() - before
            for watch in list(self.watches):
                watch.look(used)


@cache
def _watchdog() -> _Watchdog:
    return _Watchdog()
