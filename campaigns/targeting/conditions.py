"""A filter's conditions: the one parser for the API and the form, and how a condition reads."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, date, datetime
from typing import Any

from campaigns.targeting import times, typed_values
from notifier.errors import Invalid
from notifier.validation import fields, values

# `{field, op, value}`, or `{any: [...]}` with several of those.
Condition = Mapping[str, Any]

OPERATORS = {
    "eq": "is",
    "ne": "is not",
    "in": "is one of",
    "notIn": "is none of",
    "gt": "is more than",
    "gte": "is at least",
    "lt": "is less than",
    "lte": "is at most",
    "startsWith": "starts with",
    "contains": "contains",
    "exists": "is set",
    "withinDays": "is within … days",
    "olderThanDays": "is over … days ago",
    "anniversary": "has its anniversary",
}
# Their value is a number of days.
RELATIVE = ("withinDays", "olderThanDays", "anniversary")
COMPARISONS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
MAX_CONDITIONS = 20
MAX_VALUES = 1000
MAX_DAYS = 50_000

ATTRIBUTE = "attributes."
EVENT = "events."
CREATED_AT = "createdAt"
LAST_CLICK = "lastClick"

_OPERATORS_OF_TIME = {
    "eq": "is on",
    "ne": "is not on",
    "gt": "is after",
    "gte": "is on or after",
    "lt": "is before",
    "lte": "is on or before",
}
_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_NO_TIME = (
    "Must be a date, such as 2027-03-14, or a time with its offset. "
    "To count back from now, use withinDays or olderThanDays."
)


def _day_or_moment(text: str) -> str:
    try:
        if times.is_day(text):
            return date.fromisoformat(text).isoformat()
        if (moment := datetime.fromisoformat(text.upper())).tzinfo:
            return str(fields.moment(moment.astimezone(UTC)))
    except (ValueError, OverflowError):
        pass
    raise ValueError(_NO_TIME)


# What everyone has apart from their attributes, each with the check of a whole value.
OWN_FIELDS: dict[str, Callable[[str], str]] = {
    "locale": values.locale,
    "timezone": values.time_zone,
    "email": values.email,
    "phone": values.phone,
    CREATED_AT: _day_or_moment,
    LAST_CLICK: _day_or_moment,
}


def is_own(field: str) -> bool:
    """Return False if a name means an attribute."""
    return field in OWN_FIELDS or field.startswith(EVENT)


def holds_time(field: str) -> bool:
    return field in (CREATED_AT, LAST_CLICK) or field.startswith(EVENT)


def clean(field: str, op: str, value: Any, *, as_text: bool = False) -> dict[str, Any]:
    """Return a condition in its stored form. With `as_text`, a date is compared as mere text."""
    if not is_own(field):
        field = ATTRIBUTE + field.removeprefix(ATTRIBUTE)
    _check_operator(field, op)
    if op in RELATIVE:
        value = _days(op, value)
    elif op == "exists":
        if not isinstance(value, bool | None):
            raise Invalid("value", "Must be true or false.")
        value = value is not False
    elif op in ("in", "notIn"):
        if not isinstance(value, list) or not 0 < len(value) <= MAX_VALUES:
            raise Invalid("value", f"Must be a list of 1 to {MAX_VALUES:,} values.")
        value = [_clean_value(field, op, item) for item in value]
    else:
        value = _clean_value(field, op, value)
    condition = {"field": field, "op": op, "value": value}
    if field.startswith(ATTRIBUTE) and isinstance(value, str) and times.is_meant_as_time(value):
        if as_text and (op in COMPARISONS or compares_times(condition)):
            return condition | {"asText": True}
        if op in COMPARISONS and not times.is_time(value):
            raise Invalid("value", _NO_TIME)
    return condition


def _check_operator(field: str, op: str) -> None:
    if field in (ATTRIBUTE, EVENT):
        raise Invalid("field", "Name the event." if field == EVENT else "Name the attribute.")
    if holds_time(field):
        is_optional = field != CREATED_AT
        if op not in (*_OPERATORS_OF_TIME, *RELATIVE) and not (op == "exists" and is_optional):
            raise Invalid("op", "A time can only be compared with one date, or a number of days.")
    elif op in RELATIVE and is_own(field):
        raise Invalid("op", "This field holds no time.")


def _days(op: str, value: Any) -> int:
    if op == "anniversary" and (value is None or value is True):
        return 0
    fewest = 0 if op == "anniversary" else 1
    if type(value) is not int or not fewest <= value <= MAX_DAYS:
        raise Invalid("value", f"Must be a whole number of days, from {fewest} to {MAX_DAYS:,}.")
    return value


def compares_times(condition: Condition) -> bool:
    field, op, value = condition["field"], condition["op"], condition["value"]
    if holds_time(field) or op in RELATIVE:
        return True
    is_time = op in _OPERATORS_OF_TIME and isinstance(value, str) and times.is_time(value)
    return is_time and not is_own(field) and not condition.get("asText")


def _clean_value(field: str, op: str, value: Any) -> Any:
    if not isinstance(value, str | int | float):
        raise Invalid("value", "Must be a string, a number, true or false.")
    if is_number(value) and not (abs(value) < 1e30 and math.isfinite(value)):  # type: ignore[arg-type]
        raise Invalid("value", "This number is too large.")
    has_size = holds_time(field) or not (is_own(field) or isinstance(value, bool))
    if op in COMPARISONS and not has_size:
        raise Invalid("op", "Only an attribute's number or text can be compared by size.")
    if is_own(field) and op not in ("startsWith", "contains"):
        try:
            return OWN_FIELDS.get(field, _day_or_moment)(str(value))
        except ValueError as error:
            raise Invalid("value", str(error)) from None
    return _part_of_phone(op, str(value)) if field == "phone" else value


def _part_of_phone(op: str, text: str) -> str:
    part = re.sub(r"[\s().-]", "", text)
    if not re.fullmatch(r"\+[0-9]+" if op == "startsWith" else r"\+?[0-9]+", part):
        raise Invalid("value", "Must be digits. A number starts with its country code, as in +44.")
    return part


def from_text(field: str, op: str, text: str) -> dict[str, Any]:
    """Return a condition in its stored form, from a value that somebody has typed."""
    try:
        if op in ("in", "notIn"):
            value = [_read(field, op, item) for item in typed_values.items(text)]
        else:
            value = _read(field, op, text)
    except ValueError as error:
        raise Invalid("value", str(error)) from None
    return clean(field, op, value, as_text=typed_values.is_quoted(text))


def _read(field: str, op: str, text: str) -> Any:
    if op in RELATIVE:
        return typed_values.read(text) if text else None
    if is_own(field) or op == "startsWith":
        return typed_values.read_text(text)
    value = typed_values.read(text)
    if op == "contains" and not isinstance(value, str) and typed_values.write(value) != text:
        # As a part of a text, TRUE is not true, nor 1,000 the same as 1000.
        return text
    is_bare_text = isinstance(value, str) and not typed_values.is_quoted(text)
    if op in COMPARISONS and is_bare_text and not _DAY.match(text):
        # As text, "200" is more than "1 000" and than "$1000".
        raise ValueError(
            "Write a number such as 1,000.5, or a date such as 2027-03-14. "
            "To compare text letter by letter, put it in quotes."
        )
    return value


def as_text(condition: Condition) -> str:
    """Return a condition's value as text that `from_text` takes."""
    field, op, value = condition["field"], condition["op"], condition["value"]
    text = value_as_text(value)
    if op == "anniversary" and not value:
        return ""
    is_sized_text = op in COMPARISONS and isinstance(value, str) and not is_own(field)
    needs_quotes = condition.get("asText") or (is_sized_text and not times.is_time(value))
    return typed_values.quote(value) if needs_quotes else text


def value_as_text(value: Any) -> str:
    return ", ".join(map(typed_values.write, value if isinstance(value, list) else [value]))


def alternatives(condition: Condition) -> list[Condition]:
    """Return the plain conditions of which one must hold."""
    return list(condition.get("any", [condition]))


def flattened(filter: Iterable[Condition]) -> list[Condition]:
    return [plain for condition in filter for plain in alternatives(condition)]


def is_negative(condition: Condition) -> bool:
    """Return whether a plain condition holds for those who lack its field."""
    op = condition["op"]
    return op in ("ne", "notIn") or (op == "exists" and not condition["value"])


def describe(condition: Condition) -> str:
    return " or ".join(map(_describe_plain, alternatives(condition)))


def describe_all(filter: Iterable[Condition]) -> str:
    texts = [(describe(condition), len(alternatives(condition)) > 1) for condition in filter]
    return " and ".join(f"({text})" if has_or and texts[1:] else text for text, has_or in texts)


def _describe_plain(condition: Condition) -> str:
    subject, op, value = _subject(condition), condition["op"], condition["value"]
    if op == "exists":
        return f"{subject} is set" if value else f"{subject} is not set"
    if op in RELATIVE:
        days = "1 day" if value == 1 else f"{value:,} days"
        if op == "anniversary":
            return f"{subject} {OPERATORS[op]} {f'in {days}' if value else 'today'}"
        return f"{subject} {OPERATORS[op].replace('… days', days)}"
    verbs = _OPERATORS_OF_TIME if compares_times(condition) else OPERATORS
    return f"{subject} {verbs[op]} {as_text(condition)}"


def _subject(condition: Condition) -> str:
    if (field := condition["field"]).startswith(EVENT):
        return f"last {field.removeprefix(EVENT)}"
    return {CREATED_AT: "sign-up", LAST_CLICK: "last click"}.get(field) or name(condition)


def name(condition: Condition) -> str:
    """Return the field's shortest spelling that still means the same."""
    short = condition["field"].removeprefix(ATTRIBUTE)
    return condition["field"] if is_own(short) or short.startswith(ATTRIBUTE) else short


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
