"""Runs several pools of workers under one command, each in processes of its own."""

import logging
import signal
import time
from collections.abc import Sequence
from functools import partial

from config.processes import SHUTDOWN_SECONDS, prepare_to_fork, run_beat, run_worker
from config.supervisor import STOP_SIGNALS, Child, Supervisor
from notifier.runtime.pools import SENDING_QUEUES

logger = logging.getLogger(__name__)

# A pool finishes its batch before it waits for its calls, and the manual asks for 30 s in all.
_STOP_SECONDS = 2 * SHUTDOWN_SECONDS


def run(pools: Sequence[str], processes: int | None, *, with_beat: bool) -> None:
    """Keep these pools running until a stop signal comes. Those that send get `processes` each."""
    children = [
        Child(pool, partial(run_worker, pool, processes if pool in SENDING_QUEUES else None))
        for pool in pools
    ]
    if with_beat:
        children.append(Child("beat", run_beat))
    prepare_to_fork()
    _supervise(children)


def _supervise(children: Sequence[Child]) -> None:
    supervisor, stop_signals = Supervisor(), list[int]()
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: stop_signals.append(number))
    try:
        for child in children:
            supervisor.start(child)
        logger.info("Started %s", ", ".join(supervisor.children))
        while not stop_signals:
            for child in supervisor.reap():
                logger.error("%s has stopped, and is being restarted", child.name)
            supervisor.restart_dead()
            time.sleep(0.2)
    finally:
        supervisor.stop(list(supervisor.children), _STOP_SECONDS)
