from celery import shared_task

from notifier.callbacks import outbox
from notifier.tick import every_tick
from notifier.tidying import every_tidy

every_tick(outbox.wake_due_callers)
every_tidy(outbox.drop_stale)


@shared_task(name=outbox.TASK)
def call_back(caller_id: int) -> None:
    outbox.send_due(caller_id)
