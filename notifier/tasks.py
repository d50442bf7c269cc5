"""Celery tasks. They carry an id or a queue's name, and are safe to lose or to repeat."""

from celery import shared_task

from notifier import tick as ticking
from notifier import tidying
from notifier.fanout import chunks, planning
from notifier.sending import drain as draining


@shared_task(name="notifier.tick")
def tick() -> None:
    ticking.tick()


@shared_task(name="notifier.drain")
def drain(queue: str) -> None:
    draining.answer_wake(queue)


@shared_task(name="notifier.plan")
def plan(fanout_id: int) -> None:
    planning.plan(fanout_id)


@shared_task(name="notifier.send_chunk")
def send_chunk(chunk_id: int) -> None:
    chunks.send(chunk_id)


@shared_task(name="notifier.tidy")
def tidy() -> None:
    tidying.tidy()
