"""The hours in which a person does not want bulk messages."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import NamedTuple, Self

_CLOCK = r"([0-9]{1,2}):([0-9]{2})(?::00)?"


class QuietHours(NamedTuple):
    """The hours from `start` until just before `end`, on the local clock.

    Equal times mean never.
    """

    start: time
    end: time

    @classmethod
    def parse(cls, text: str) -> Self:
        span = re.fullmatch(rf"\s*{_CLOCK}\s*[-–]\s*{_CLOCK}\s*", text)
        if not span:
            raise ValueError("write quiet hours as 22:00-08:00")
        numbers = [int(number) for number in span.groups()]
        return cls(time(numbers[0], numbers[1]), time(numbers[2], numbers[3]))

    def covers(self, clock: time) -> bool:
        if self.start <= self.end:
            return self.start <= clock < self.end
        return clock >= self.start or clock < self.end

    def release(self, moment: datetime, zone: tzinfo) -> datetime | None:
        """Return when the quiet hours that cover this moment end, or None if none do."""
        local = moment.astimezone(zone)
        if not self.covers(local.time()):
            return None
        day = local.date() + timedelta(days=local.time() >= self.end)
        # When clocks go back the end may happen twice; the first one still ahead counts.
        first, second = (
            datetime.combine(day, self.end.replace(fold=fold), zone).astimezone(UTC)
            for fold in (0, 1)
        )
        return first if first > moment else second
