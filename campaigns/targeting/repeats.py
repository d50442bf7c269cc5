"""The calendar of a repeating campaign: on which days it runs, and when on each."""

from collections.abc import Collection, Iterator
from copy import copy
from datetime import date, datetime, time, timedelta
from itertools import count
from typing import Any, NamedTuple

from django.conf import settings
from django.utils import timezone

from campaigns.models import Campaign
from campaigns.targeting import local_times

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


class Repeat(NamedTuple):
    """A campaign's `repeat`. It counts in days, so a change of the clocks moves no run off one."""

    at: str
    days: list[str]
    local: bool
    until: str | None

    def clock(self, day: date) -> str:
        return f"{day}T{self.at}"

    def first_instant(self, day: date) -> datetime:
        return local_times.first_instant(self.clock(day)) if self.local else self._on_site(day)

    def last_instant(self, day: date) -> datetime:
        return local_times.last_instant(self.clock(day)) if self.local else self._on_site(day)

    def _on_site(self, day: date) -> datetime:
        return local_times.instant(self.clock(day), settings.TIME_ZONE)

    def days_from(self, first: date) -> Iterator[date]:
        for day in (first + timedelta(ahead) for ahead in count()):
            if self.until and day > date.fromisoformat(self.until):
                return
            if DAYS[day.weekday()] in self.days:
                yield day

    def days_due_from(self, moment: datetime) -> Iterator[date]:
        """Yield the days whose time has not passed everywhere by this moment."""
        days = self.days_from(moment.date() - timedelta(2))
        return (day for day in days if self.last_instant(day) >= moment)

    def day_after(self, day: date) -> date:
        """Return the day of the following run, as if the series had no end."""
        return next(self._replace(until=None).days_from(day + timedelta(1)))


def clean(at: time, days: Collection[str], local: bool, until: date | None) -> dict[str, Any]:
    """Return a repeat in its stored form. No days means every day."""
    chosen = [day for day in DAYS if day in days or not days]
    return Repeat(f"{at:%H:%M}", chosen, local, until.isoformat() if until else None)._asdict()


def for_series(series: Campaign) -> Repeat:
    return Repeat(**series.repeat or {})


def upcoming_days(series: Campaign) -> Iterator[date]:
    """Yield the days of the runs that a series has still to make."""
    repeat = for_series(series)
    made = series.runs.order_by("-run_day").values_list("run_day", flat=True).first()
    days = repeat.days_due_from(timezone.now())
    return (day for day in days if not series.ended_at and not (made and day <= made))


def on_day(series: Campaign, day: date) -> Campaign:
    """Return a series as the one-off campaign that it is on a day. It must not be saved."""
    repeat, run = for_series(series), copy(series)
    run.repeat, run.run_day = None, day
    if repeat.local:
        run.local_time = repeat.clock(day)
    else:
        run.send_at = repeat.first_instant(day)
    return run


def describe(repeat: Repeat) -> str:
    days = "day" if len(repeat.days) == len(DAYS) else ", ".join(map(str.capitalize, repeat.days))
    zone = "in each person's zone" if repeat.local else settings.TIME_ZONE
    until = f", until {name_day(date.fromisoformat(repeat.until))}" if repeat.until else ""
    return f"Every {days} at {repeat.at} {zone}{until}"


def name_day(day: date) -> str:
    return f"{day.day} {day:%b %Y}"
