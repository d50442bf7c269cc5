"""Reconnects Celery to Redis at once and only to a primary, tending its processes meanwhile.

Left to itself it waits up to 30 s between tries, and stays with a primary that has been demoted.
"""

import logging
import time
from collections.abc import Callable
from typing import Any

import redis
from celery.worker import consumer, state
from django_celery_beat.schedulers import DatabaseScheduler
from kombu.exceptions import OperationalError
from kombu.transport import redis as kombu_redis

from config import liveness
from notifier.runtime.redis_client import leaving_replicas

logger = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.4


class _Channel(kombu_redis.Channel):
    connection_class = leaving_replicas(redis.Connection)
    connection_class_ssl = leaving_replicas(redis.SSLConnection)


class Transport(kombu_redis.Transport):
    Channel = _Channel


class PromptConsumer(consumer.Consumer):
    controller: Any
    hostname: str
    hub: Any

    def ensure_connected(self, conn: Any) -> Any:
        self._show_life()
        if not _connects(conn):
            # Celery runs its event loop only while it is connected.
            self.controller.register_with_event_loop(self.hub)
            _keep_trying(conn, pause=self._tend_pool)
        return conn

    def _tend_pool(self) -> None:
        """Replace processes that die meanwhile: critical ones send codes without Redis."""
        self._show_life()
        loop, until = self.hub.create_loop(), time.monotonic() + _PAUSE_SECONDS
        while time.monotonic() < until:
            state.maybe_shutdown()
            # The loop sleeps until its next timer.
            self.hub.call_later(_PAUSE_SECONDS, lambda: None)
            next(loop, None)

    def _show_life(self) -> None:
        """Tell the probe that this pool is alive, since restarting it would not mend Redis."""
        liveness.touch(self.hostname.partition("@")[0])


class PromptScheduler(DatabaseScheduler):
    _heap: Any
    _schedule: Any
    _next_look = 0.0

    def schedule_changed(self) -> bool:
        """Ask the database once a second, and not before each of that second's tasks."""
        if time.monotonic() < self._next_look:
            return False
        self._next_look = time.monotonic() + 1
        return super().schedule_changed()

    def tick(self, *args: Any, **kwargs: Any) -> Any:
        # After the clock has stepped back, the last runs lie in the future, and beat would wait.
        now = self.app.now()
        for entry in (self._schedule or {}).values():
            if entry.model.last_run_at > now:
                entry.last_run_at = entry.model.last_run_at = now
                self._heap = None
        return super().tick(*args, **kwargs)

    def _ensure_connected(self) -> Any:
        if not _connects(self.connection):
            _keep_trying(self.connection, pause=lambda: time.sleep(_PAUSE_SECONDS))
        return self.connection


def _keep_trying(connection: Any, pause: Callable[[], None]) -> None:
    pause()
    while not _connects(connection):
        pause()


def _connects(connection: Any) -> bool:
    """Try to connect, and return True if that reached a Redis that takes writes."""
    try:
        connection.ensure_connection(max_retries=0)
        with connection.default_channel.conn_or_acquire() as client:
            client.delete("probe")
    except (OperationalError, redis.RedisError) as error:
        logger.warning("Waiting for Redis: %s", error)
        connection.collect()
        return False
    return True
