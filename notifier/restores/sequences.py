"""Moves the sequences past every id that may have been issued since the backup.

All of them move. Many ids leave the service, and running processes cache rows by others.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from django.apps import apps

from notifier.sql import Statements

SQL = Statements(__file__)

_EPOCH = datetime(2025, 1, 1, tzinfo=UTC)


class _Width(NamedTuple):
    # The highest id that still fits wherever it is shown.
    limit: int
    # More than are issued in a second. The clock reaches half the limit after 60 years or more.
    per_second: float
    # More than are issued between two ticks.
    margin: int


_WIDTHS = {
    # A `notificationId` and a receipt's reference have 48 bits for each id.
    "bigint": _Width(2**48 - 1, 50_000, 1_000_000),
    # A `campaignId` has nine digits.
    "integer": _Width(10**9 - 1, 0.25, 1000),
    # These are too narrow to follow the clock.
    "smallint": _Width(2**15 - 1, 0, 100),
}


def last_values() -> dict[str, int]:
    return {name: value for name, _, value in _sequences()}


def move_on(now: datetime, seen: Mapping[str, int]) -> None:
    """Move each sequence past the value that it was `seen` to have, and up to the clock.

    Either keeps a second restore of one backup from repeating the ids of the first.
    """
    targets = {}
    for name, data_type, value in _sequences():
        width, highest = _WIDTHS[data_type], max(value, seen.get(name, 0))
        wanted = max(highest + width.margin, int((now - _EPOCH).total_seconds() * width.per_second))
        # However wrong the clock is, half of the room is left.
        targets[name] = max(highest + 1, min(wanted, (highest + width.limit) // 2))
    SQL.run("set", names=list(targets), values=list(targets.values()))


def _sequences() -> list[tuple[str, str, int]]:
    # The database may also hold another program's tables.
    return SQL.rows("sequences", prefixes=[f"{app.label}_" for app in apps.get_app_configs()])
