"""Celery waits up to 30 s between its tries to reach Redis. A login code cannot."""

import logging
from collections.abc import Callable
from typing import Any

from celery.worker import consumer, state
from django_celery_beat.schedulers import DatabaseScheduler

logger = logging.getLogger(__name__)


class PromptConsumer(consumer.Consumer):
    def ensure_connected(self, conn: Any) -> Any:
        return _connect(conn, between_tries=state.maybe_shutdown)


class PromptScheduler(DatabaseScheduler):
    def _ensure_connected(self) -> Any:
        return _connect(self.connection)


def _connect(connection: Any, between_tries: Callable[[], None] | None = None) -> Any:
    return connection.ensure_connection(
        lambda error, _: logger.warning("Waiting for Redis: %s", error),
        interval_start=0.25,
        interval_step=0.25,
        interval_max=0.5,
        callback=between_tries,
    )
