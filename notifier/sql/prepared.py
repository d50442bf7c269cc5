"""Cursors whose statements keep their plans."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from weakref import WeakKeyDictionary

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.backends.utils import CursorWrapper

# A plan that suits a small table would scan it once it has grown, until statistics replace it.
PLAN_SECONDS = 1.0

_planned_at: WeakKeyDictionary[psycopg.Connection, float] = WeakKeyDictionary()


@contextmanager
def cursor() -> Iterator[CursorWrapper]:
    """Keep plans for a moment."""
    database, now = connections[DEFAULT_DB_ALIAS], time.monotonic()
    database.close_if_health_check_failed()
    session = database.connection
    if session is None or now - _planned_at.get(session, -inf) > PLAN_SECONDS:
        # This also connects.
        with database.cursor() as plain, database.wrap_database_errors:
            plain.cursor.execute("DISCARD PLANS")
        _planned_at[database.connection] = now
    with _preparing() as preparing:
        yield preparing


@contextmanager
def cursor_by_index() -> Iterator[CursorWrapper]:
    """Make plans that suit a table of any size, and so need not be made again."""
    with transaction.atomic(savepoint=False):
        with connections[DEFAULT_DB_ALIAS].cursor() as plain:
            plain.execute("SET LOCAL enable_seqscan = off")
        with _preparing() as preparing:
            yield preparing


@contextmanager
def _preparing() -> Iterator[CursorWrapper]:
    database = connections[DEFAULT_DB_ALIAS]
    session = database.connection
    # Django's own cursors put the values into the text, so they cannot prepare.
    with database.wrap_database_errors:
        binding = psycopg.Cursor(session)
    # Left on, it would have psycopg remember the text of every other query too.
    session.prepare_threshold = 0
    try:
        yield CursorWrapper(binding, database)
    finally:
        session.prepare_threshold = None
