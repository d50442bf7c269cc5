"""One partition of the delivery table for each day, and one of the inbox's items."""

from datetime import date, timedelta

from django.db import connection, transaction
from django.utils import timezone

DAYS_AHEAD = 7
# A backup reads the table for hours; the drop is then left to a later cleanup.
DROP_PATIENCE_SECONDS = 30.0

_DELIVERIES = "notifier_delivery"
# The free space lets an outcome or a reading be written beside its row, and not in the index.
# Deliveries come last: a day is known by their partition, also where a drop was cut short.
_FILL_FACTORS = {"notifier_inboxitem": 90, _DELIVERIES: 40}


def table_name(day: date, parent: str = _DELIVERIES) -> str:
    return f"{parent}_{day:%Y%m%d}"


def create_ahead() -> None:
    today = timezone.now().date()
    for days in range(DAYS_AHEAD + 1):
        create(today + timedelta(days))


def create(day: date) -> None:
    for parent in _FILL_FACTORS:
        _create(day, parent)


def _create(day: date, parent: str) -> None:
    table = table_name(day, parent)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [table])
        cursor.execute(
            "SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = %s", [table]
        )
        if cursor.rowcount:
            return
        cursor.execute(
            f"CREATE TABLE {table} (LIKE {parent} INCLUDING ALL)"
            f" WITH (fillfactor = {_FILL_FACTORS[parent]})"
        )
        # Unlike CREATE TABLE ... PARTITION OF, attaching does not block sends on other days.
        cursor.execute(
            f"ALTER TABLE {parent} ATTACH PARTITION {table} FOR VALUES FROM (%s) TO (%s)",
            [day.isoformat(), (day + timedelta(1)).isoformat()],
        )


def days() -> list[date]:
    """Return the days that have a partition, oldest first, also where a drop was cut short."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT right(tablename, 8) FROM pg_tables WHERE schemaname = current_schema()"
            " AND tablename ~ '^notifier_delivery_[0-9]{8}$' ORDER BY 1"
        )
        return [date.fromisoformat(digits) for (digits,) in cursor.fetchall()]


def drop(day: date) -> None:
    """Drop a day without blocking sends. It cannot run inside a transaction."""
    for parent in _FILL_FACTORS:
        _drop(day, parent)


def _drop(day: date, parent: str) -> None:
    table = table_name(day, parent)
    with connection.cursor() as cursor:
        cursor.execute(f"SET lock_timeout = {DROP_PATIENCE_SECONDS * 1000:.0f}")
        try:
            # Only one detach may be pending at a time, whichever day it is for.
            cursor.execute(
                "SELECT inhrelid::regclass::text, inhdetachpending FROM pg_inherits"
                " WHERE inhparent = %s::regclass"
                " AND (inhdetachpending OR inhrelid = to_regclass(%s)) ORDER BY 2 DESC",
                [parent, table],
            )
            for name, pending in cursor.fetchall():
                how = "FINALIZE" if pending else "CONCURRENTLY"
                cursor.execute(f"ALTER TABLE {parent} DETACH PARTITION {name} {how}")
            cursor.execute(f"DROP TABLE IF EXISTS {table}")
        finally:
            cursor.execute("RESET lock_timeout")
