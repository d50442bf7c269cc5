"""Tells a slow statement from a server that has stopped answering.

TCP keepalives notice dropped packets, but not a frozen server or one that is lost behind a proxy.
So a connection that hears nothing for long asks, over a second one, whether it is being worked for.
"""

import select
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import psycopg
from psycopg.abc import PQGen
from psycopg.errors import ConnectionTimeout
from psycopg.pq import TransactionStatus

ASK_EVERY_SECONDS = 6.0
# This many questions in a row must go badly, so one slow answer ends no statement.
_DOUBTS = 3
_ANSWER_SECONDS = 3.0
_FRESH_SECONDS = 1.0


class Silent(psycopg.OperationalError):
    pass


class WatchedConnection(psycopg.Connection[Any]):
    _connect_again: Callable[[], "WatchedConnection"]
    # The server's process for this session. Until it is known, every answer must be prompt.
    _backend: int | None = None
    _answered_at = 0.0

    @classmethod
    def connect(cls, *args: Any, **options: Any) -> Self:
        session = super().connect(*args, **options)
        session._connect_again = partial(cls.connect, *args, **options | {"autocommit": True})
        return session

    def learn_backend(self) -> None:
        # Behind PgBouncer, the id that came with the login is made up.
        [(self._backend,)] = self.execute("SELECT pg_backend_pid()")

    def wait(self, gen: PQGen[Any], *args: Any, **options: Any) -> Any:
        try:
            result = super().wait(self._watch(gen), *args, **options)
        except Silent:
            self.pgconn.finish()
            raise
        self._answered_at = time.monotonic()
        return result

    def has_just_answered(self) -> bool:
        """Return True if the server answered in the last second, and has not hung up since."""
        recently = time.monotonic() - self._answered_at < _FRESH_SECONDS
        if not recently or self.pgconn.transaction_status != TransactionStatus.IDLE:
            return False
        listening = select.poll()
        listening.register(self.pgconn.socket, select.POLLIN)
        return not listening.poll(0)

    def _watch(self, exchange: PQGen[Any]) -> PQGen[Any]:
        """Pass on psycopg's waits. Ten times a second, one ends with nothing being ready."""
        since, doubts = time.monotonic(), 0
        try:
            wanted = next(exchange)
            while True:
                ready, now = (yield wanted), time.monotonic()
                if ready:
                    since, doubts = now, 0
                elif self._backend and now - since > ASK_EVERY_SECONDS:
                    since, doubts = now, 0 if self._may_be_working() else doubts + 1
                if doubts == _DOUBTS:
                    raise Silent("PostgreSQL has stopped answering")
                if not self._backend and now - since > _ANSWER_SECONDS:
                    raise Silent("A new session gets no answer. Is a pooler's pool too small?")
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value

    def _may_be_working(self) -> bool:
        busy = "SELECT FROM pg_stat_activity WHERE pid = %s AND state NOT LIKE 'idle%%'"
        try:
            with self._connect_again() as other:
                return bool(other.execute(busy, [self._backend]).rowcount)
        except (ConnectionTimeout, Silent):
            return False
        except psycopg.OperationalError as refusal:
            # A server with no connection to spare is at least alive.
            return any(words in str(refusal) for words in ("too many", "slots", "no more conn"))
