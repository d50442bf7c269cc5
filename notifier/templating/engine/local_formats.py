"""The filters that write money, numbers, times, lists and plurals as the reader would."""

import datetime as dt
import re
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from decimal import ROUND_HALF_UP, Decimal, InvalidOperation, localcontext
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from babel import Locale, UnknownLocaleError, dates, lists, numbers, units

from notifier.templating import locales
from notifier.templating.engine import values
from notifier.templating.engine.faults import BadValue

STYLES = ("short", "medium", "long", "full")
_LARGEST = Decimal("1e20")
_MOST_DIGITS = 8
_LONGEST_PATTERN = 100
_MOST_LISTED = 100
_PLURAL_FORMS = ("zero", "one", "two", "few", "many", "other")


class Reader(NamedTuple):
    locale: str
    zone: str


# Whom this thread is rendering for.
READER: ContextVar[Reader] = ContextVar("reader")


class _Locale(Locale):
    """A locale that groups digits with a curly apostrophe, as Babel drops pairs of plain ones."""

    @cached_property
    def number_symbols(self) -> Any:
        latin = super().number_symbols["latn"]
        return {"latn": {**latin, "group": latin["group"].replace("'", "’")}}


def money(amount: Any, currency: Any) -> str:
    if not isinstance(currency, str) or not numbers.is_currency(currency.upper()):
        raise BadValue('`money` needs the code of a currency, as in money("INR")')
    with localcontext(rounding=ROUND_HALF_UP):
        written = numbers.format_currency(_decimal(amount), currency.upper(), locale=_locale())
    return written.replace("’", "'")


def number(value: Any, digits: Any = None) -> str:
    if digits is None:
        exact = numbers.format_decimal(
            _decimal(value), locale=_locale(), decimal_quantization=False
        )
        return exact.replace("’", "'")
    if type(digits) is not int or not 0 <= digits <= _MOST_DIGITS:
        raise BadValue(f"`number` takes 0 to {_MOST_DIGITS} digits after the point")
    # The locale's own pattern has its grouping, such as India's 12,34,567.
    whole = _locale().decimal_formats[None].pattern.partition(".")[0]
    with localcontext(rounding=ROUND_HALF_UP):
        pattern = f"{whole}.{'0' * digits}".removesuffix(".")
        return numbers.format_decimal(_decimal(value), pattern, locale=_locale()).replace("’", "'")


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


def duration(seconds: Any) -> str:
    """Write a span of time in up to two units. It never rounds up, since it may be a deadline."""
    minutes = int(_decimal(seconds)) // 60
    if minutes < 0:
        raise BadValue("`duration` needs a number of seconds that is not negative", seconds)
    if minutes < 120:
        parts = {"minute": minutes}
    elif minutes < 48 * 60:
        parts = {"hour": minutes // 60, "minute": minutes % 60}
    else:
        parts = {"day": minutes // 1440, "hour": minutes % 1440 // 60}
    shown = {unit: count for unit, count in parts.items() if count} or parts
    written = [units.format_unit(n, f"duration-{u}", locale=_locale()) for u, n in shown.items()]
    return lists.format_list(written, locale=_locale())


def to_sentence(value: Any, most: Any = _MOST_LISTED, more: Any = "{} more") -> str:
    """Write a list as "a, b and c". `more` stands for the items beyond the first `most`."""
    if type(most) is not int or not 0 < most <= _MOST_LISTED or not isinstance(more, str):
        raise BadValue(f'write to_sentence(3, "{{}} more"), with 1 to {_MOST_LISTED} items')
    items = values.items(value)
    rest = [more.replace("{}", str(len(items) - most), 1)] if len(items) > most else []
    return lists.format_list([*map(values.text, items[:most]), *rest], locale=_locale())


def plural(value: Any, **forms: Any) -> Any:
    """Return the form that CLDR's rules give a number, or the length of a list."""
    rule = _locale().plural_form
    needed = _forms_of_whole_numbers(rule)
    if forms.keys() - _PLURAL_FORMS or ("other" not in forms and needed - forms.keys()):
        names = ", ".join(f'{form}="…"' for form in _PLURAL_FORMS if form in needed)
        raise BadValue(f"in this language, write plural({names})")
    count = len(value) if isinstance(value, list) else Decimal(repr(values.number(value)))
    form = "zero" if count == 0 and "zero" in forms else rule(count)
    return forms.get(form, forms.get("other", forms.get("many")))


def translate(value: Any, **translations: Any) -> Any:
    """Return the translation for the template's language, or else the value itself."""
    by_tag = {tag.replace("_", "-"): text for tag, text in translations.items()}
    return by_tag.get(locales.nearest(READER.get().locale, tuple(by_tag)) or "", value)


FILTERS: dict[str, Callable[..., Any]] = {
    f.__name__: f
    for f in (money, number, date, time, datetime, duration, to_sentence, plural, translate)
}


@lru_cache(maxsize=256)
def _forms_of_whole_numbers(rule: Callable[[int], str]) -> set[str]:
    return set(map(rule, range(102)))


def _decimal(value: Any) -> Decimal:
    if isinstance(value, int | float | str):
        with suppress(InvalidOperation):
            exact = Decimal(str(value))
            if exact.copy_abs() < _LARGEST:
                return round(exact, _MOST_DIGITS)
    raise BadValue("this filter needs a plain number below 10^20, as in 1499.5", value)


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
    raise BadValue("a date or time must be written as 2027-03-14T09:00:00Z or 2027-03-14", value)


def _by_pattern(value: Any, pattern: Any) -> str:
    moment = _moment(value)
    # Babel would print the letters of a mistyped style, or of strftime's %d, as fields.
    if isinstance(pattern, str) and len(pattern) <= _LONGEST_PATTERN and "%" not in pattern:
        letters = set(re.findall("[A-Za-z]", re.sub("'.*?'", "", pattern)))
        with suppress(KeyError, ValueError, NotImplementedError):
            if letters and letters <= dates.PATTERN_CHARS.keys():
                return dates.format_datetime(moment, pattern, locale=_locale())
    raise BadValue(f'a format is one of {", ".join(STYLES)}, or a pattern such as "d MMM"')


def _locale() -> Locale:
    return _nearest_known(READER.get().locale)


@lru_cache(maxsize=1024)
def _nearest_known(tag: str) -> Locale:
    while tag:
        with suppress(UnknownLocaleError, ValueError):
            return _Locale.parse(tag, sep="-")
        tag = tag.rpartition("-")[0]
    return _Locale("en")
