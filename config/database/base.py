"""The backend itself. Django looks for `DatabaseWrapper` in a module of this name."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import psycopg
from django.db import Error, connections
from django.db.backends.postgresql import base

from config.database.watching import WatchedConnection

# A restore need not end a session: pg_restore can work beside it, or a pooler can keep it open.
RESTORE_CHECK_SECONDS = 1.0


class DatabaseWrapper(base.DatabaseWrapper):
    Database = SimpleNamespace(**vars(psycopg) | {"connect": WatchedConnection.connect})  # type: ignore[assignment]
    _checks_restores = True
    _checked_at = 0.0

    def connect(self) -> None:
        self._checked_at = 0.0
        with self.without_restore_checks():
            super().connect()
        self._check_for_restore(is_new=True)

    def get_new_connection(self, conn_params: dict[str, Any]) -> WatchedConnection:
        session: WatchedConnection = super().get_new_connection(conn_params)
        session.autocommit = True
        # Set by a statement, since PgBouncer refuses settings that come with the login.
        settings = self.settings_dict["SESSION"]
        session.execute(
            "SELECT set_config(name, value, false)"
            " FROM unnest(%s::text[], %s::text[]) AS setting (name, value)",
            [list(settings), list(settings.values())],
        )
        session.learn_backend()
        return session

    def is_usable(self) -> bool:
        # Django asks before each request and task, and a test costs a round trip.
        if not self.connection:
            return False
        is_fresh = self.connection.has_just_answered() and not self.errors_occurred
        # A new session may find that the address no longer leads to a standby.
        return (is_fresh or self._is_unchanged()) and not any(
            self.connection.info.parameter_status(name) == "on"
            for name in ("in_hot_standby", "default_transaction_read_only")
        )

    def close_if_health_check_failed(self) -> None:
        # Django calls this before each statement and transaction.
        super().close_if_health_check_failed()
        is_due = time.monotonic() > self._checked_at + RESTORE_CHECK_SECONDS
        # An error may mean that pg_restore has just dropped the table.
        if self.connection and self.autocommit and (is_due or self.errors_occurred):
            self._check_for_restore(is_new=False)

    @contextmanager
    def without_restore_checks(self) -> Iterator[None]:
        before, self._checks_restores = self._checks_restores, False
        try:
            yield
        finally:
            self._checks_restores = before

    def _check_for_restore(self, *, is_new: bool) -> None:
        # Django loads its backend before any model can be imported.
        from notifier.restores import detection

        if not self._is_checked():
            return
        try:
            with self.without_restore_checks():
                detection.check(ask_redis=is_new)
        except BaseException:
            self.close()
            raise
        self._checked_at = time.monotonic()

    def _is_unchanged(self) -> bool:
        """Test the session as Django would, with a query that also checks for a restore."""
        from notifier.restores import detection

        if not self._is_checked():
            return super().is_usable()
        try:
            unchanged = detection.is_unchanged()
        except Error:
            return False
        self._checked_at = time.monotonic()
        return unchanged

    def _is_checked(self) -> bool:
        # The check uses the thread's own connection, so a copy cannot run it.
        return self._checks_restores and self is connections[self.alias]
