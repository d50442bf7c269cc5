"""One partition of the delivery table for each day."""

from datetime import date, timedelta

from django.db import connection, transaction
from django.utils import timezone

DAYS_AHEAD = 7


def table_name(day: date) -> str:
    return f"notifier_delivery_{day:%Y%m%d}"


def create_ahead() -> None:
    today = timezone.now().date()
    for days in range(DAYS_AHEAD + 1):
        create(today + timedelta(days))


def create(day: date) -> None:
    table = table_name(day)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [table])
        cursor.execute("SELECT FROM pg_tables WHERE tablename = %s", [table])
        if cursor.rowcount:
            return
        # The free space lets a row's outcome be written beside it, without touching the index.
        cursor.execute(
            f"CREATE TABLE {table} (LIKE notifier_delivery INCLUDING ALL) WITH (fillfactor = 40)"
        )
        # Unlike CREATE TABLE ... PARTITION OF, attaching does not block sends on other days.
        cursor.execute(
            f"ALTER TABLE notifier_delivery ATTACH PARTITION {table} FOR VALUES FROM (%s) TO (%s)",
            [day.isoformat(), (day + timedelta(1)).isoformat()],
        )
