"""The filters that write money, numbers, dates and times as the reader would."""

import datetime as dt
import re
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from decimal import ROUND_HALF_UP, Decimal, InvalidOperation, localcontext
from functools import lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from babel import Locale, UnknownLocaleError, dates, numbers

STYLES = ("short", "medium", "long", "full")
_LARGEST = Decimal("1e20")
_MOST_DIGITS = 8
_LONGEST_PATTERN = 100


class Reader(NamedTuple):
    locale: str
    zone: str


ANYONE = Reader("en", "UTC")
# Whom this thread is rendering for.
READER: ContextVar[Reader] = ContextVar("reader")


class Unformattable(Exception):
    """A filter cannot use its value or its arguments. The message quotes neither."""


def money(amount: Any, currency: Any) -> str:
    if not isinstance(currency, str) or not numbers.is_currency(currency.upper()):
        raise Unformattable('`money` needs the code of a currency, as in money("INR")')
    with localcontext(rounding=ROUND_HALF_UP):
        return numbers.format_currency(_decimal(amount), currency.upper(), locale=_locale())


def number(value: Any, digits: Any = None) -> str:
    if digits is None:
        return numbers.format_decimal(_decimal(value), locale=_locale(), decimal_quantization=False)
    if type(digits) is not int or not 0 <= digits <= _MOST_DIGITS:
        raise Unformattable(f"`number` takes 0 to {_MOST_DIGITS} digits after the point")
    # The locale's own pattern has its grouping, such as India's 12,34,567.
    whole = _locale().decimal_formats[None].pattern.partition(".")[0]
    with localcontext(rounding=ROUND_HALF_UP):
        pattern = f"{whole}.{'0' * digits}".removesuffix(".")
        return numbers.format_decimal(_decimal(value), pattern, locale=_locale())


def date(value: Any, format: Any = "medium") -> str:
    if format not in STYLES:
        return _by_pattern(value, format)
    return dates.format_date(_moment(value), format, locale=_locale())


def time(value: Any, format: Any = "short") -> str:
    if format not in STYLES:
        return _by_pattern(value, format)
    return dates.format_time(_moment(value), format, locale=_locale())


def datetime(value: Any, format: Any = "medium") -> str:
    """Format a date and a time. A style applies to the date; the time is always short."""
    if format not in STYLES:
        return _by_pattern(value, format)
    joint = re.sub("'(.*?)'", r"\1", str(dates.get_datetime_format(format, locale=_locale())))
    return joint.format(time(value), date(value, format))


FILTERS: dict[str, Callable[..., str]] = {
    function.__name__: function for function in (money, number, date, time, datetime)
}


def _decimal(value: Any) -> Decimal:
    if type(value) in (int, float, str):
        with suppress(InvalidOperation):
            exact = Decimal(str(value))
            if exact.copy_abs() < _LARGEST:
                return round(exact, _MOST_DIGITS)
    raise Unformattable("`money` and `number` need a number below 10^20, such as 1499.5")


def _moment(value: Any) -> dt.datetime:
    """Parse a time into the reader's zone.

    A date, or a time with no offset, reads the same everywhere.
    """
    zone = ZoneInfo(READER.get().zone)
    with suppress(ValueError, OverflowError, OSError):
        if type(value) in (int, float):
            return dt.datetime.fromtimestamp(value, zone)
        if isinstance(value, str):
            given = dt.datetime.fromisoformat(value.upper())
            return given.astimezone(zone) if given.tzinfo else given.replace(tzinfo=zone)
    raise Unformattable("a date or time must be written as 2027-03-14T09:00:00Z or 2027-03-14")


def _by_pattern(value: Any, pattern: Any) -> str:
    moment = _moment(value)
    # Babel would print the letters of a mistyped style, or of strftime's %d, as fields.
    if isinstance(pattern, str) and len(pattern) <= _LONGEST_PATTERN and "%" not in pattern:
        letters = set(re.findall("[A-Za-z]", re.sub("'.*?'", "", pattern)))
        with suppress(KeyError, ValueError, NotImplementedError):
            if letters and letters <= dates.PATTERN_CHARS.keys():
                return dates.format_datetime(moment, pattern, locale=_locale())
    raise Unformattable(f'a format is one of {", ".join(STYLES)}, or a pattern such as "d MMM"')


def _locale() -> Locale:
    return _nearest_known(READER.get().locale)


@lru_cache(maxsize=1024)
def _nearest_known(tag: str) -> Locale:
    while tag:
        with suppress(UnknownLocaleError, ValueError):
            return Locale.parse(tag, sep="-")
        tag = tag.rpartition("-")[0]
    return Locale("en")
