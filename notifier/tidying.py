"""The housekeeping that beat starts every ten minutes."""

from django.contrib.sessions.backends.db import SessionStore

from notifier import partitions, retention
from notifier.tick import Step, run_steps

_app_steps: list[Step] = []


def every_tidy(step: Step) -> Step:
    """Adds an app's step. It works in batches, and is safe to run beside itself.

    `notifier.retention.horizon()` says how much history to keep.
    """
    _app_steps.append(step)
    return step


def tidy() -> bool:
    """False if a step failed."""
    return run_steps(
        [
            partitions.create_ahead,
            SessionStore.clear_expired,
            *_app_steps,
            retention.remove_old_history,
        ]
    )
