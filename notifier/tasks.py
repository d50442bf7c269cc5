"""Celery tasks. They carry an id or a queue's name, and are safe to lose or to repeat."""

from celery import shared_task

from notifier import cleanup
from notifier.accounts import rate_limits
from notifier.callbacks import outbox
from notifier.fanout import chunks, clock, counts, ending, planning, release
from notifier.imports import background, uploads
from notifier.notifications.triggers import stopping
from notifier.people import erasures
from notifier.restores import detection
from notifier.runtime.periodic import at_most, tick_task
from notifier.sending import allowlist, drain, recovery
from notifier.stats import backfill, journal
from notifier.tracking import clicks

tick_task(
    "notifier.recover",
    detection.count_tick,
    allowlist.store_setting,
    clock.follow_clock,
    recovery.recover_lapsed_leases,
    erasures.finish_erasures,
    stopping.stop_those_of_changed_triggers,
    clicks.store_left_over_clicks,
)
# These steps only hand out work, so they are quick.
tick_task(
    "notifier.tick",
    rate_limits.start_buckets,
    planning.resume_planning,
    release.release_all,
    drain.wake_due_queues,
    outbox.wake_due_callers,
    uploads.wake_for_uploads,
)
tick_task("notifier.close_fanouts", counts.recount_stale, ending.end_due)
tick_task("notifier.roll_up_stats", journal.roll_up, backfill.count_history)


@shared_task(name="notifier.drain")
def drain_queue(queue: str) -> None:
    drain.answer_wake(queue)


@shared_task(name="notifier.plan")
def plan(fanout_id: int) -> None:
    planning.plan(fanout_id)


@shared_task(name="notifier.send_chunk")
def send_chunk(chunk_id: int) -> None:
    chunks.send(chunk_id)


@shared_task(name="notifier.cleanup")
@at_most(1)
def clean_up() -> None:
    cleanup.run()


@shared_task(name=outbox.TASK)
def call_back(caller_id: int) -> None:
    outbox.send_due(caller_id)


@shared_task(name="notifier.import_uploads")
@at_most(8)
def import_uploads() -> None:
    background.import_all()
