"""Exact durations that staff read and type, such as `2 days`."""

import re
from typing import Any

from django import forms

_UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def in_words(seconds: int) -> str:
    unit = next(unit for unit, size in _UNITS.items() if seconds % size == 0)
    count = seconds // _UNITS[unit]
    return f"{count} {unit}{'' if count == 1 else 's'}" if seconds else "0"


class DurationField(forms.Field):
    """A number of seconds, typed with its unit."""

    def __init__(self, *, least: int, most: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._least, self._most = least, most

    def prepare_value(self, value: Any) -> Any:
        return in_words(value) if isinstance(value, int) else value

    def to_python(self, value: Any) -> int | None:
        if not (text := " ".join((value or "").lower().split())):
            return None
        found = re.fullmatch(r"(\d{1,9}) ?([a-z]+)", text)
        sizes = [s for unit, s in _UNITS.items() if found and f"{unit}s".startswith(found[2])]
        if not sizes and text != "0":
            raise forms.ValidationError("Write it as in “30 minutes”, “2 hours” or “3 days”.")
        seconds = int(found[1]) * sizes[0] if found else 0
        if not self._least <= seconds <= self._most:
            least, most = in_words(self._least), in_words(self._most)
            raise forms.ValidationError(f"Must be from {least} to {most}.")
        return seconds
