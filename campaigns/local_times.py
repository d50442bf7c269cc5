"""When a time on the wall clock comes, in each zone."""

from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.conf import settings


def instant(local_time: str, zone: str) -> datetime:
    """A time that happens twice means the first. One that is skipped comes after the jump."""
    wall_clock = datetime.fromisoformat(local_time)
    return wall_clock.replace(tzinfo=ZoneInfo(zone or settings.TIME_ZONE)).astimezone(UTC)


def last_instant(local_time: str) -> datetime:
    return instant(local_time, "Etc/GMT+12")


@cache
def zones() -> list[str]:
    return sorted(available_timezones() - {"localtime"})
