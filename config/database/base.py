"""The backend itself. Django looks for `DatabaseWrapper` in a module of this name."""

from types import SimpleNamespace
from typing import Any

import psycopg
from django.db.backends.postgresql import base

from config.database.watching import WatchedConnection


class DatabaseWrapper(base.DatabaseWrapper):
    Database = SimpleNamespace(**vars(psycopg) | {"connect": WatchedConnection.connect})  # type: ignore[assignment]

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
        # Django asks before each request and task, and its own test costs a round trip.
        alive = (self.connection and self.connection.has_just_answered()) or super().is_usable()
        # A new session may find that the address no longer leads to a standby.
        return alive and not any(
            self.connection.info.parameter_status(name) == "on"
            for name in ("in_hot_standby", "default_transaction_read_only")
        )
