"""The housekeeping that beat starts every ten minutes."""

from django.contrib.sessions.backends.db import SessionStore

from notifier import partitions, presence, retention, sweeping
from notifier.rounds import Round

_round = Round(
    first=[partitions.create_ahead, SessionStore.clear_expired],
    last=[retention.remove_old_history, sweeping.sweep_people],
)

# Adds an app's step, which works in batches. `retention.horizon()` says how much history to keep.
every_tidy = _round.add


def tidy() -> bool:
    """False if a step failed."""
    succeeded = _round.run()
    presence.note_housekeeping(succeeded)
    return succeeded
