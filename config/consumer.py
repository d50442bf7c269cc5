"""The part of a Celery worker that takes tasks from Redis."""

import logging
from typing import Any

from celery.worker import consumer, state

logger = logging.getLogger(__name__)


class PromptConsumer(consumer.Consumer):
    """Celery waits up to 30 s between tries to reconnect. A login code cannot."""

    def ensure_connected(self, conn: Any) -> Any:
        return conn.ensure_connection(
            lambda error, _: logger.warning("Waiting for Redis: %s", error),
            interval_start=0.25,
            interval_step=0.25,
            interval_max=0.5,
            callback=state.maybe_shutdown,
        )
