"""Notices a restore. The database backend asks before a connection is used.

A dump is known by the materialized view `notifier_identity`, which holds a random value. A dump
does not carry a view's rows, and pg_restore computes them after everything else. So the view is
unreadable while a restore is under way, and then differs from the value that the dump remembers.

A copy of the server's files keeps the view, as a replica does. It is known by its count of ticks,
which is behind the newest that Redis or this process has seen.
"""

from datetime import datetime
from typing import NamedTuple

from django.db import OperationalError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from psycopg.errors import ObjectNotInPrerequisiteState, UndefinedTable

from notifier.models import Restore
from notifier.restores import high_water, repair, sequences
from notifier.sql import Statements

SQL = Statements(
    __file__,
    stopped_at="CASE WHEN ticked_at < pg_postmaster_start_time()"
    " THEN ticked_at ELSE stopped_at END",
)

# A database that has lost no more ticks than this is a replica that lagged, and not a backup.
TOLERATED_TICKS = 5

_NOT_MIGRATED = "It is being restored, or its backup needs `notifier migrate`."


class Unusable(OperationalError):
    """The database is not whole. Every caller already waits out an `OperationalError`."""


class _State(NamedTuple):
    has_own_identity: bool
    tick: int
    ticked_at: datetime

    def is_restored(self, newest_tick: int) -> bool:
        return not self.has_own_identity or self.tick < newest_tick - TOLERATED_TICKS


def check(*, ask_redis: bool) -> None:
    """Repair the database if it has been restored, or raise `Unusable` if that must wait."""
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    # The mark is read first, or a tick between the two reads would look like a lost one.
    newest_tick = high_water.newest_tick(ask_redis=ask_redis)
    state = _read()
    if state is None:
        # Where nothing has ever ticked, this is an installation or an upgrade.
        if newest_tick:
            raise Unusable(_NOT_MIGRATED)
    elif state.is_restored(newest_tick):
        _repair_once(newest_tick)
    else:
        high_water.remember(state.tick)


def is_unchanged() -> bool:
    """Return whether the open connection still leads to the database that was checked."""
    newest_tick = high_water.newest_tick(ask_redis=False)
    state = _read()
    return state is not None and not state.is_restored(newest_tick)


def refuse_unfinished_restore() -> None:
    _read()


def count_tick() -> None:
    """Count a tick in the database, and then tell Redis."""
    # A process that connected while Redis was away has yet to compare the two.
    check(ask_redis=True)
    [tick] = SQL.column("count_tick")
    high_water.publish(tick, sequences.last_values())


@transaction.atomic
def declare() -> Restore | None:
    """Repair a restore on an operator's word. Return None if that has been done already.

    A restore that goes unnoticed has replaced the server's files, and so has restarted it. One
    repair for each start is therefore enough.
    """
    _require_migrations()
    [(stopped_at, server_started_at)] = SQL.rows("lock")
    if Restore.objects.filter(server_started_at=server_started_at).exists():
        return None
    return _repair(stopped_at, server_started_at)


@transaction.atomic
def _repair_once(newest_tick: int) -> None:
    _require_migrations()
    [(_, server_started_at)] = SQL.rows("lock")
    # Every process notices at once. The others wait for the lock, and find nothing left to do.
    if (state := _read()) and state.is_restored(newest_tick):
        _repair(state.ticked_at, server_started_at)


def _repair(backed_up_at: datetime, server_started_at: datetime) -> Restore:
    newest_tick = high_water.newest_tick(ask_redis=True)
    [tick] = SQL.column("adopt_identity", lead=TOLERATED_TICKS + 1, newest_tick=newest_tick)
    restore = repair.run(backed_up_at, server_started_at)
    last_values = sequences.last_values()
    transaction.on_commit(lambda: high_water.publish(tick, last_values))
    return restore


def _read() -> _State | None:
    """Return the database's state, or None if it has no table for that."""
    with connection.wrap_database_errors:
        try:
            # Django's cursor would ask for this very check.
            row = connection.connection.execute(SQL.text["state"]).fetchone()
        except UndefinedTable:
            return None
        except ObjectNotInPrerequisiteState:
            row = None
    if row is None:
        raise Unusable("It is being restored, or its restore was cut short and must be repeated.")
    return _State(*row)


def _require_migrations() -> None:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise Unusable(_NOT_MIGRATED)
