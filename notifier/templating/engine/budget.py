"""Bounds the time and the memory that rendering one message may take.

No value may pass `MAX_SIZE`, so each single operation is short. Every operation reports what it
reads and makes, and that is when the totals are checked.
"""

import time
from contextvars import ContextVar

from notifier.templating.engine.faults import Runaway

# Sizes are in characters.
MAX_SIZE = 1_000_000
MAX_ALLOCATED = 16_000_000
# Of processor time, so that a busy machine refuses nothing that an idle one would render.
SECONDS = 0.3

# The work of one operation, in characters that could be read in the same time.
STEP = 100
# Reading the clock is a system call, which a short template never needs.
_WORK_BETWEEN_CLOCKS = 200 * STEP


class _Budget:
    work = allocated = 0
    deadline = 0.0


_CURRENT: ContextVar[_Budget] = ContextVar("budget")


def start() -> None:
    """Give this thread a fresh budget."""
    _CURRENT.set(_Budget())


def spend(work: int = STEP, allocated: int = 0) -> bool:
    """Count work and new memory, and raise `Runaway` if the budget is used up."""
    budget = _CURRENT.get()
    budget.allocated += allocated
    budget.work += work + allocated
    if budget.work > _WORK_BETWEEN_CLOCKS:
        budget.work, now = 0, time.thread_time()
        budget.deadline = budget.deadline or now + SECONDS
        if now > budget.deadline:
            raise Runaway(f"it takes over {SECONDS} seconds")
        if budget.allocated > MAX_ALLOCATED:
            raise Runaway(f"it makes over {MAX_ALLOCATED:,} characters along the way")
    return True


def check_size(size: int, limit: int = MAX_SIZE) -> None:
    """Refuse a value of this size. Call it before making one that could be far too large."""
    if size > limit:
        raise Runaway(f"it makes a text or list of over {limit:,} characters")
