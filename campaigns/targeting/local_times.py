"""Converts a time on the wall clock to an instant in each zone."""

import re
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.conf import settings


def parse(text: str) -> str:
    """Normalize a local date and time, or raise ValueError."""
    if not re.fullmatch(r"[2-8]\d{3}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?", text, re.ASCII):
        raise ValueError("Must be a date and time with no offset, such as 2027-03-14T09:00.")
    try:
        return datetime.fromisoformat(text).isoformat().removesuffix(":00")
    except ValueError:
        raise ValueError("There is no such date or time.") from None


def instant(local_time: str, zone: str) -> datetime:
    """Return when a local time comes.

    One that happens twice means the first; a skipped one follows the jump.
    """
    wall_clock = datetime.fromisoformat(local_time)
    return wall_clock.replace(tzinfo=zone_info(zone or settings.TIME_ZONE)).astimezone(UTC)


def first_instant(local_time: str) -> datetime:
    return instant(local_time, "Pacific/Kiritimati")


def last_instant(local_time: str) -> datetime:
    return instant(local_time, "Etc/GMT+12")


@cache
def zone_info(zone: str) -> ZoneInfo:
    """ZoneInfo keeps only eight zones, and would read the others' files at each pass over all."""
    return ZoneInfo(zone)


@cache
def zones() -> list[str]:
    return sorted(available_timezones() - {"localtime"})
