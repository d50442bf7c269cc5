"""Notices date patterns in another tool's letters, which CLDR reads as something else."""

import re

from notifier.templating.engine.local_formats import STYLES

# Each is looked for in the pattern without its quoted text.
_SLIPS = {
    r"D": "`D` is the day of the year. Write `d` or `dd` for the day of the month",
    r"^[^w]*Y[^w]*$": "`Y` is the year that the week belongs to. Write `yyyy` for the year",
    r"A": "`A` is the milliseconds of the day. Write `a` for AM or PM",
    r"[Hh]:M": "`M` is the month. Write `mm` for the minutes",
    r"[dy]\W*m|^\W*m+\W*[dy]|E\W*m": "`m` is the minute. Write `MM` or `MMM` for the month",
}


def slip(pattern: str) -> str:
    """Return a warning for the author of a date pattern, or ""."""
    if pattern in STYLES:
        return ""
    letters = re.sub("'.*?'", "", pattern)
    return ". ".join(advice for sign, advice in _SLIPS.items() if re.search(sign, letters))
