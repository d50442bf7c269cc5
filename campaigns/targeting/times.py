"""What counts as a time in a condition, and the moment from which a condition counts days."""

import re
from datetime import date, datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from campaigns.targeting import local_times

# Python and PostgreSQL share these patterns. They match only dates that exist, since one failed
# cast of a stored attribute would fail the query for everyone.
_MONTH_AND_DAY = (
    "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
)
_LEAP_YEAR = "[1-9][0-9](0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00"
_DAY = f"([1-9][0-9]{{3}}-({_MONTH_AND_DAY})|({_LEAP_YEAR})-02-29)"
_CLOCK = "[Tt ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?"
WITHOUT_OFFSET = f"{_DAY}({_CLOCK})?"
WITH_OFFSET = f"{_DAY}{_CLOCK}([Zz]| ?[+-](0[0-9]|1[0-5])(:?[0-5][0-9])?)"

_MEANT_AS_TIME = re.compile(
    r"(now|today|yesterday|tomorrow)\b|(last|next) |.* ago$"
    r"|[+-]?\d+ ?([hdwmy]|(hour|day|week|month|year)s?)$"
    r"|\d{4}[/-]\d\d?[/-]\d|\d\d?[/.-]\d\d?[/.-]\d{4}",
    re.IGNORECASE,
)


def is_day(text: str) -> bool:
    return bool(re.fullmatch(_DAY, text))


def has_offset(text: str) -> bool:
    return bool(re.fullmatch(WITH_OFFSET, text))


def is_time(text: str) -> bool:
    return has_offset(text) or bool(re.fullmatch(WITHOUT_OFFSET, text))


def is_meant_as_time(text: str) -> bool:
    """Return True for a time, and for an attempt at one, such as `now-14d` or `14/03/2027`."""
    return bool(_MEANT_AS_TIME.match(text))


class Start(NamedTuple):
    """When a campaign starts. A naive `at` is a local time, which each zone reaches in turn.

    Days count from here and not from a person's turn, so that a slow send or a last pass does not
    take in the people of the next day's run.
    """

    at: datetime

    @classmethod
    def parse(cls, text: str | None) -> "Start":
        return cls(datetime.fromisoformat(text) if text else timezone.now())

    @property
    def is_local(self) -> bool:
        return self.at.tzinfo is None

    def day_in(self, zone: str) -> date:
        return self._clock_in(zone).date()

    def days_before(self, days: int, zone: str) -> datetime:
        """Go back on the wall clock, so that daily runs leave no gap when the clocks change."""
        return self._clock_in(zone) - timedelta(days)

    def _clock_in(self, zone: str) -> datetime:
        info = local_times.zone_info(zone)
        return self.at.replace(tzinfo=info) if self.is_local else self.at.astimezone(info)
