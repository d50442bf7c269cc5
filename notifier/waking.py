"""Tells workers that there is work. A lost wake costs a second: the tick repeats it."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from celery import current_app
from django.db import transaction
from kombu.exceptions import OperationalError
from redis import RedisError

from notifier import redis_client

logger = logging.getLogger(__name__)


def publish(task: str, *args: int | str, queue: str) -> None:
    """Publishes a task once the current transaction commits. Never fails."""
    transaction.on_commit(partial(_publish, task, args, queue))


def wake(queues: Iterable[str]) -> None:
    """Asks for the due rows of these queues to be sent, once the transaction commits."""
    if distinct := set(queues):
        transaction.on_commit(partial(_wake, distinct))


def answer(queue: str) -> bool:
    """Takes on every wake so far. False if another task already has."""
    with suppress(RedisError):
        return bool(redis_client.client().delete(f"wake:{queue}:recent", f"wake:{queue}:owed"))
    return True


def _wake(queues: set[str]) -> None:
    try:
        pipeline = redis_client.client().pipeline(transaction=False)
        pipeline.mset({f"wake:{queue}:owed": 1 for queue in queues})
        for queue in queues:
            pipeline.set(f"wake:{queue}:recent", 1, nx=True, px=900)
        for queue, is_first in zip(queues, pipeline.execute()[1:], strict=True):
            if is_first:
                _publish("notifier.drain", (queue,), queue)
    except RedisError as error:
        logger.warning("Could not wake %s: %s", ", ".join(queues), error)


def _publish(task: str, args: tuple[int | str, ...], queue: str) -> None:
    try:
        current_app.send_task(task, args, queue=queue, ignore_result=True)
    except (OperationalError, RedisError) as error:
        logger.warning("Could not publish %s: %s", task, error)
