"""Celery tasks. They carry an id or a queue's name, and are safe to lose or to repeat."""

from celery import shared_task

from notifier import rounds
from notifier.callbacks import outbox
from notifier.fanout import chunks, planning
from notifier.imports import background
from notifier.runtime.errands import Errand
from notifier.sending import drain as draining


@shared_task(name="notifier.tick")
def tick() -> None:
    rounds.tick()


@shared_task(name="notifier.drain")
def drain(queue: str) -> None:
    draining.answer_wake(queue)


@shared_task(name="notifier.plan")
def plan(fanout_id: int) -> None:
    planning.plan(fanout_id)


@shared_task(name="notifier.send_chunk")
def send_chunk(chunk_id: int) -> None:
    chunks.send(chunk_id)


@shared_task(name="notifier.tidy", base=Errand, at_once=1)
def tidy() -> None:
    rounds.tidy()


@shared_task(name=outbox.TASK, base=Errand)
def call_back(caller_id: int) -> None:
    outbox.send_due(caller_id)


@shared_task(name="notifier.import_uploads", base=Errand, at_once=4)
def import_uploads() -> None:
    background.import_all()
