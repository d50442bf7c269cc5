from celery import shared_task

from notifier.callbacks import outbox
from notifier.tick import every_tick

every_tick(outbox.wake_due_callers)


@shared_task(name=outbox.TASK)
def call_back(caller_id: int) -> None:
    outbox.send_due(caller_id)
