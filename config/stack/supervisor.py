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
from pathlib import Path

import psutil

from config.stack.folder import DataFolder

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
    # It runs once, and writes to the terminal instead of a log.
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
    def __init__(self, folder: DataFolder) -> None:
        self.children: dict[str, Child] = {}
        self._folder = folder

    def start(self, child: Child) -> None:
        self.children[child.name] = child
        with suppress(OSError):
            sys.stdout.flush()
        child.started_at = time.monotonic()
        # Held back, or a stop could come before the child is known, or run our handler inside it.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            child.pid = os.fork()
            if child.pid == 0:
                self._become(child)
            self.note_children()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def log(self, name: str) -> Path:
        return self._folder.logs / f"{name}.log"

    def log_tail(self, name: str) -> str:
        """Return the end of a child's log, without the stack traces that crowd out the error."""
        lines = []
        with suppress(FileNotFoundError), self.log(name).open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 20_000))
            lines = log.read().decode(errors="replace").splitlines()
        telling = [line[:500] for line in lines if line[:1].strip()]
        return "\n".join([f"The end of {self.log(name)}:", *telling[-8:]])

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
                    _kill_tree(child.pid)
            time.sleep(0.05)
            self.reap()
        for child in stopping:
            self.children.pop(child.name, None)
        self.note_children()

    def end_leftovers(self) -> None:
        """End what an earlier stack in this folder left behind."""
        leftovers = []
        for pid, created in self._folder.read("children").items():
            with suppress(psutil.Error):
                if abs((process := psutil.Process(int(pid))).create_time() - created) < 0.005:
                    _kill_tree(process.pid)
                    leftovers.append(process)
        psutil.wait_procs(leftovers, timeout=3)

    def note_children(self) -> bool:
        pids = [child.pid for child in self.children.values() if child.pid]
        return self._folder.try_to_write(
            "children", {str(pid): psutil.Process(pid).create_time() for pid in pids}
        )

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
            if not child.once:
                log = os.open(self.log(child.name), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
                os.dup2(log, 1)
                os.dup2(log, 2)
            child.run()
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


def _kill_tree(pid: int) -> None:
    # PostgreSQL's children leave its process group.
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()
