"""The housekeeping that beat starts every ten minutes."""

from notifier import partitions
from notifier.tick import Step

_app_steps: list[Step] = []


def every_tidy(step: Step) -> Step:
    """Adds an app's step. It works in batches, and is safe to run beside itself."""
    _app_steps.append(step)
    return step


def tidy() -> None:
    for step in (partitions.create_ahead, *_app_steps):
        step()
