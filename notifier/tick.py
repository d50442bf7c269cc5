"""The once-a-second round that finds whatever is due. Running it twice does no harm."""

from notifier import allowance, presence
from notifier.fanout import counts, lifecycle, planning, release
from notifier.rounds import Round
from notifier.sending import drain, recovery

_round = Round(
    first=[allowance.start_buckets, recovery.recover_lapsed_leases, drain.wake_due_queues],
    last=[planning.resume_planning, release.release_all, counts.recount_stale, lifecycle.end_due],
)

# Adds an app's step, which must be quick.
every_tick = _round.add


def tick() -> None:
    # A step that fails shows as a missed tick.
    if _round.run():
        presence.note_tick()
