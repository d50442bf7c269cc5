"""Where the processor's time goes."""

from collections import Counter
from contextlib import suppress

import psutil

from notifier.runtime.pools import POOLS
from tests.benchmarks.figures import Figure

_PARTS = {"postgres": "PostgreSQL", "site": "the site"} | dict.fromkeys(POOLS, "the workers")


def seconds_used(world):
    """By each part of the stack, and by the rest: receivers, load, Redis and beat."""
    used = Counter()
    for name, pid in world.stack.status["processes"].items():
        if name in _PARTS:
            used[_PARTS[name]] += _with_descendants(psutil.Process(pid))
    used["everything else"] = _with_descendants(psutil.Process()) - used.total()
    return used


def cost_of_each(name, used, count):
    for part, seconds in used.most_common():
        yield Figure(f"{name}: processor time in {part}", seconds / count * 1e6, "µs")


def _with_descendants(process):
    seconds = 0
    for each in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            # Its own user and system time, and those of children that have ended.
            seconds += sum(each.cpu_times()[:4])
    return seconds
