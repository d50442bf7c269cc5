"""Keeps child processes running.

Children are forked, so that a dozen workers share one import of Django and start at once.
"""

import ctypes
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import psutil

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_LONGEST_RESTART_SECONDS = 5
# A child that fails sooner than this after its start has not got going.
_SETTLED_SECONDS = 20
_PR_SET_PDEATHSIG = 1


@dataclass
class Child:
    name: str
    run: Callable[[], object]
    stop_signal: int = signal.SIGTERM
    # It is not restarted, and always writes where the supervisor does.
    once: bool = False
    pid: int = 0
    started_at: float = 0.0
    # How many times in a row it has failed soon after starting.
    crashes: int = 0


def die_with_parent(stop_signal: int) -> None:
    """Have this process signalled when its parent dies, so even kill -9 leaves nothing behind."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, stop_signal)


class Supervisor:
    def __init__(self) -> None:
        self.children: dict[str, Child] = {}

    def start(self, child: Child) -> None:
        self.children[child.name] = child
        with suppress(OSError):
            sys.stdout.flush()
        child.started_at = time.monotonic()
        # Held back, or a stop could come before the child is known, or run our handler inside it.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            self._fork(child)
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def reap(self) -> list[Child]:
        """Return the children that have died since the last call."""
        dead = [child for child in self.children.values() if child.pid and _has_died(child)]
        for child in dead:
            _signal_group(child.pid, signal.SIGKILL)
            child.pid = 0
            if child.once:
                del self.children[child.name]
        return [child for child in dead if not child.once]

    def restart_dead(self) -> None:
        for child in list(self.children.values()):
            wait = min(max(1, child.crashes), _LONGEST_RESTART_SECONDS)
            if not child.pid and time.monotonic() - child.started_at > wait:
                self.start(child)

    def stop(self, names: Iterable[str], patience: float) -> None:
        stopping = [self.children[name] for name in names if name in self.children]
        for child in stopping:
            if child.pid:
                os.kill(child.pid, child.stop_signal)
                _signal_group(child.pid, signal.SIGCONT)
        deadline = time.monotonic() + patience
        while alive := [child for child in stopping if child.pid]:
            if time.monotonic() > deadline:
                for child in alive:
                    kill_tree(child.pid)
            time.sleep(0.05)
            self.reap()
        for child in stopping:
            self.children.pop(child.name, None)

    def _fork(self, child: Child) -> None:
        child.pid = os.fork()
        if child.pid == 0:
            self._become(child)

    def _run(self, child: Child) -> None:
        child.run()

    def _become(self, child: Child) -> None:
        status = 1
        try:
            # Ctrl-C then reaches only the supervisor, which stops its children in order.
            # A session of its own would be scheduled by itself, which makes its niceness void.
            os.setpgid(0, 0)
            # Some terminals stop a background group that prints.
            signal.signal(signal.SIGTTOU, signal.SIG_IGN)
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
            die_with_parent(child.stop_signal)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            self._run(child)
            status = 0
        except SystemExit as stop:
            status = int(bool(stop.code))
            if isinstance(stop.code, str):
                print(stop.code, file=sys.stderr)
        except BaseException:
            traceback.print_exc()
        finally:
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(status)


def _has_died(child: Child) -> bool:
    pid, status = os.waitpid(child.pid, os.WNOHANG)
    if pid:
        # Being told to stop, or killed, is no fault of its own.
        told = os.waitstatus_to_exitcode(status) in (0, -signal.SIGKILL, -signal.SIGTERM)
        early = time.monotonic() - child.started_at < _SETTLED_SECONDS
        child.crashes = child.crashes + 1 if early and not told else 0
    return bool(pid)


def _signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def kill_tree(pid: int) -> None:
    # PostgreSQL's children leave its process group.
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()
