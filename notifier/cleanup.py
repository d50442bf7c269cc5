"""Removes what is too old to keep. Beat starts it every ten minutes.

Its steps work in batches, and keep history back to `retention.horizon()`.
"""

from django.contrib.sessions.backends.db import SessionStore

from notifier.callbacks import outbox
from notifier.deliveries import partitions
from notifier.housekeeping import retention, sweeping
from notifier.imports import uploads
from notifier.notifications import attachments, limits
from notifier.people import blocks
from notifier.runtime import heartbeats, periodic

# Apps add theirs in `AppConfig.ready()`.
APP_STEPS: list[periodic.Step] = []


def run() -> bool:
    """Run every step, and return False if one failed."""
    succeeded = periodic.run_steps(
        partitions.create_ahead,
        SessionStore.clear_expired,
        outbox.drop_stale,
        uploads.prune_uploads,
        *APP_STEPS,
        retention.remove_old_history,
        attachments.remove_orphaned_attachments,
        limits.remove_lapsed_counters,
        blocks.remove_lapsed,
        sweeping.sweep_people,
    )
    heartbeats.note_housekeeping(succeeded)
    return succeeded
