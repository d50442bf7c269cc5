"""A round is a list of steps that beat starts again and again. Apps add their own to it."""

import logging
from collections.abc import Callable, Sequence

from django.db import InterfaceError, OperationalError, close_old_connections

logger = logging.getLogger(__name__)

Step = Callable[[], object]


class Round:
    def __init__(self, *, first: Sequence[Step], last: Sequence[Step]) -> None:
        """The apps' steps run between these."""
        self._first = list(first)
        self._last = last

    def add(self, step: Step) -> Step:
        """The step must be safe to run beside itself."""
        self._first.append(step)
        return step

    def run(self) -> bool:
        """True if all succeed. One step's fault does not keep the others from running."""
        succeeded = [_run(step) for step in (*self._first, *self._last)]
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
