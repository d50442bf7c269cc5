"""Runs a function in a helper process that has little time and memory.

Nothing can interrupt native code that loops, allocates or overflows its stack. So work with no
known bound runs where it can be killed. A process starts its helper when it first needs one.
"""

import os
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from notifier.templating.engine.faults import Killed, TemplateFault

T = TypeVar("T")

# Of processor time, so that a busy machine refuses nothing that an idle one would render.
SECONDS = 0.3
MEGABYTES = 256
# By the clock, in case the helper is frozen.
_PATIENCE_SECONDS = 20


class _Helper:
    def __init__(self) -> None:
        self.pipe, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env=_environment(),
                # What a crash prints may quote someone's data.
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def ask(self, job: tuple[Any, ...]) -> Any:
        self.pipe.send(job)
        if not self.pipe.poll(_PATIENCE_SECONDS):
            raise TimeoutError
        return self.pipe.recv()

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.pipe.close()


def _environment() -> dict[str, str]:
    """Return the helper's environment: what it takes to start this Python, and no secrets."""
    kept = {k: v for k, v in os.environ.items() if k.startswith(("PYTHON", "LD_", "DYLD_"))}
    return kept | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)}


_lock = threading.Lock()
_helper: _Helper | None = None


def run(function: Callable[..., T], *arguments: Any, seconds: float = SECONDS) -> T:
    """Run a function in the helper.

    It raises the function's `TemplateFault`, or `Killed` if the helper dies.
    """
    global _helper
    with _lock:
        if _helper and _helper.process.poll() is not None:
            _stop()
        _helper = _helper or _Helper()
        try:
            answer = _helper.ask((function, arguments, seconds))
        except (EOFError, OSError):
            _stop()
            raise Killed(
                f"It needs more than {seconds} seconds or {MEGABYTES} MB to render."
            ) from None
        except BaseException:
            # Its late answer would be taken for the next job's.
            _stop()
            raise
    if isinstance(answer, TemplateFault):
        raise answer
    return answer


def _stop() -> None:
    global _helper
    if _helper:
        _helper.stop()
    _helper = None


def _disown() -> None:
    global _helper, _lock
    _helper, _lock = None, threading.Lock()


os.register_at_fork(after_in_child=_disown)


def _serve(pipe: Connection) -> None:
    """Run jobs in the helper process, until the process that started it closes the pipe."""
    # A signal to the whole group asks the parent to finish its batch, for which it needs this.
    for request_to_stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(request_to_stop, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS has no such limit. There, the timer alone bounds memory.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (MEGABYTES << 20, MEGABYTES << 20))
    while True:
        function, arguments, seconds = pipe.recv()
        # Its signal has no handler, so the kernel ends the process even inside native code.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            answer = function(*arguments)
        except TemplateFault as fault:
            answer = fault
        signal.setitimer(signal.ITIMER_PROF, 0)
        pipe.send(answer)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
