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

# Counted in looks and not by the clock, so that a process that was frozen is not taken for stuck.
LOOK_SECONDS = 1.0
LOOKS_TO_INTERRUPT = 4
LOOKS_TO_EXIT = 12
_LOCKED_OUT_SECONDS = 20


class Stuck(BaseException):
    """Not an `Exception`, so that a loop which catches those cannot swallow it."""


class Watch:
    """One thread's work. The thread sets `step` to whatever it begins, and to None when idle."""

    def __init__(self) -> None:
        self.step: object = None
        self._thread = threading.get_ident()
        self._seen: object = None
        self._looks = 0
        _watchdog().watches.append(self)

    def look(self) -> None:
        step = self.step
        self._looks = self._looks + 1 if step is not None and step is self._seen else 0
        self._seen = step
        if self._looks >= LOOKS_TO_EXIT and _watchdog().may_exit:
            logger.error("A thread is stuck beyond help, so this process ends")
            os._exit(1)
        if self._looks and self._looks % LOOKS_TO_INTERRUPT == 0:
            thread, error = ctypes.c_ulong(self._thread), ctypes.py_object(Stuck)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)


_own = threading.local()


def own_watch() -> Watch:
    """The calling thread's."""
    if not hasattr(_own, "watch"):
        _own.watch = Watch()
    return _own.watch


def end_process_when_stuck() -> None:
    """For a pool's processes, which are replaced."""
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
            time.sleep(LOOK_SECONDS)
            for watch in list(self.watches):
                watch.look()


@cache
def _watchdog() -> _Watchdog:
    return _Watchdog()
