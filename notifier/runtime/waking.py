"""Tells workers that there is work. A lost wake costs a second: the tick repeats it."""

import logging
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from queue import SimpleQueue

from celery import current_app
from django.db import transaction
from kombu.exceptions import OperationalError
from redis import RedisError

from notifier.runtime import redis_client
from notifier.runtime.pools import QUEUES

logger = logging.getLogger(__name__)

_POOLING_SECONDS = 0.04
_pooled = threading.Event()


def publish(task: str, *args: int | str, queue: str) -> None:
    """Publish a task once the current transaction commits. It never raises."""
    transaction.on_commit(partial(_publish, task, args, queue))


def wake(queues: Iterable[str]) -> None:
    """Ask for the due rows of these queues to be sent, once the transaction commits."""
    if distinct := set(queues):
        transaction.on_commit(partial(_pool().put if _pooled.is_set() else _wake, distinct))


def pool_wakes() -> None:
    """Send this process's wakes from a thread from now on, merging those of a busy moment.

    For the site, where waking would otherwise be a quarter of each request's work.
    """
    _pooled.set()


def answer(queue: str) -> bool:
    """Mark a queue's wakes as handled. Return False if another task has done that."""
    with suppress(RedisError):
        return bool(redis_client.client().delete(f"wake:{queue}:recent", f"wake:{queue}:owed"))
    return True


@cache
def _pool() -> SimpleQueue[set[str]]:
    """Return the queue of the thread that sends wakes. It starts on first use, after any fork."""
    asked: SimpleQueue[set[str]] = SimpleQueue()

    def send() -> None:
        while True:
            queues = asked.get().union(*(asked.get() for _ in range(asked.qsize())))
            try:
                _wake(queues)
            except Exception:
                logger.exception("Could not wake workers")
            time.sleep(_POOLING_SECONDS)

    threading.Thread(target=send, name="waker", daemon=True).start()
    return asked


def _wake(queues: set[str]) -> None:
    try:
        pipeline = redis_client.client().pipeline(transaction=False)
        pipeline.mset({f"wake:{queue}:owed": 1 for queue in queues})
        for queue in queues:
            pipeline.set(f"wake:{queue}:recent", 1, nx=True, px=900)
        for queue, is_first in zip(queues, pipeline.execute()[1:], strict=True):
            if is_first:
                _publish("notifier.drain", (queue,), QUEUES[queue].pool)
    except RedisError as error:
        logger.warning("Could not wake %s: %s", ", ".join(queues), error)


def _publish(task: str, args: tuple[int | str, ...], queue: str) -> None:
    try:
        current_app.send_task(task, args, queue=queue, ignore_result=True)
    except (OperationalError, RedisError) as error:
        logger.warning("Could not publish %s: %s", task, error)
