"""Decides whose quiet hours apply to a bulk message, and by which clock."""

from datetime import datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from django.conf import settings

from notifier import channels
from notifier.codes import Priority
from notifier.models import NotificationType
from notifier.people.contacts import Contact
from notifier.people.quiet_hours import QuietHours

DEFAULT_HOURS = QuietHours(time(21), time(9))
# A number whose possible zones lie further apart than this says nothing about the hour.
_WIDEST_SPREAD = timedelta(hours=4)


def keeps_quiet_hours(type: NotificationType, channel: int) -> bool:
    is_stored = channels.spec_for(channel).is_stored
    return type.priority == Priority.BULK and type.quiet_hours and not is_stored


def quiet_until(person: Contact, channel: int, moment: datetime) -> datetime | None:
    """Return when the quiet hours that cover this moment end, or None if none do."""
    hours: QuietHours | None = settings.NOTIFIER_QUIET_HOURS
    if person.quiet_start is not None and person.quiet_end is not None:
        hours = QuietHours(person.quiet_start, person.quiet_end)
    if hours is not None:
        return hours.release(moment, ZoneInfo(person.timezone or settings.TIME_ZONE))
    if not channels.spec_for(channel).wakes_people:
        return None
    zones = (person.timezone,) if person.timezone else zones_of(person.phone or "")
    ends = (DEFAULT_HOURS.release(moment, ZoneInfo(zone)) for zone in zones)
    return max(filter(None, ends), default=None)


def zones_of(number: str) -> tuple[str, ...]:
    """Return the zones that a number may be in, or none if they lie too far apart."""
    if not number:
        return ()
    # The table takes megabytes, so only the processes that need it load it. Reading it directly
    # spares parsing each number, which would cost more than the rest of preparing a push.
    from phonenumbers.tzdata import TIMEZONE_DATA, TIMEZONE_LONGEST_PREFIX

    for end in range(TIMEZONE_LONGEST_PREFIX + 1, 1, -1):
        if zones := TIMEZONE_DATA.get(number[1:end]):
            return _if_close(zones)
    return ()


@cache
def _if_close(zones: tuple[str, ...]) -> tuple[str, ...]:
    offsets = [datetime.now(ZoneInfo(zone)).utcoffset() or timedelta() for zone in zones]
    return zones if max(offsets) - min(offsets) <= _WIDEST_SPREAD else ()
