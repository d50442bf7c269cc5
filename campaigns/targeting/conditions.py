"""A filter's conditions on locale, time zone and attributes. Their values only ever bind."""

import json
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from notifier.errors import Invalid
from notifier.validation import values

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
}
MAX_CONDITIONS = 20
MAX_VALUES = 1000

_COLUMNS: dict[str, Callable[[str], str]] = {"locale": values.locale, "timezone": values.time_zone}
_COMPARISONS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_PREFIX = "attributes."
_NUMBER = r"^-?[0-9]{1,30}(\.[0-9]{1,30})?$"


def clean(field: str, op: str, value: Any) -> dict[str, Any]:
    """A condition in its stored form. Any name but `locale` and `timezone` is an attribute."""
    if field not in _COLUMNS:
        field = _PREFIX + field.removeprefix(_PREFIX)
    if field == _PREFIX:
        raise Invalid("field", "Name the attribute.")
    if op == "exists":
        if not isinstance(value, bool | None):
            raise Invalid("value", "Must be true or false.")
        value = value is not False
    elif op in ("in", "notIn"):
        if not isinstance(value, list) or not 0 < len(value) <= MAX_VALUES:
            raise Invalid("value", f"Must be a list of 1 to {MAX_VALUES:,} values.")
        value = [_clean_value(field, op, item) for item in value]
    else:
        value = _clean_value(field, op, value)
    return {"field": field, "op": op, "value": value}


def _clean_value(field: str, op: str, value: Any) -> Any:
    if not isinstance(value, str | int | float):
        raise Invalid("value", "Must be a string, a number, true or false.")
    if _is_number(value) and not (abs(value) < 1e30 and math.isfinite(value)):  # type: ignore[arg-type]
        raise Invalid("value", "This number is too large.")
    if op in _COMPARISONS and (field in _COLUMNS or isinstance(value, bool)):
        raise Invalid("op", "Only an attribute's number or text can be compared by size.")
    if field in _COLUMNS and op not in ("startsWith", "contains"):
        try:
            return _COLUMNS[field](str(value))
        except ValueError as error:
            raise Invalid("value", str(error)) from None
    return value


def as_sql(condition: Condition) -> tuple[str, list[Any]]:
    """A test of the recipient `r` that is never null, with its parameters."""
    field, op, value = condition["field"], condition["op"], condition["value"]
    if field in _COLUMNS:
        subject, parameters = f"SELECT nullif(r.{field}, '') AS text, NULL::jsonb AS json", []
    else:
        subject = "SELECT r.attributes ->> %s AS text, r.attributes -> %s AS json"
        parameters = [field.removeprefix(_PREFIX)] * 2
    test, operands = _test(op, value)
    negate = op in ("ne", "notIn") or (op == "exists" and not value)
    sql = f"(SELECT ({test}) IS {'NOT ' * negate}TRUE FROM ({subject}) AS subject)"
    return sql, [*operands, *parameters]


def _test(op: str, value: Any) -> tuple[str, list[Any]]:
    # An import from CSV stores every attribute as text, so 5 must match "5", and true "TRUE".
    number = f"CASE WHEN text ~ '{_NUMBER}' THEN text::numeric END"
    if op == "exists":
        return "text <> ''", []
    if op == "startsWith":
        return "starts_with(text, %s)", [_text(value)]
    if op == "contains":
        either = "jsonb_typeof(json) = 'array' THEN json @> %s::jsonb ELSE strpos(text, %s) > 0"
        return f"CASE WHEN {either} END", [json.dumps([value]), _text(value)]
    if op in _COMPARISONS:
        if _is_number(value):
            return f"{number} {_COMPARISONS[op]} %s", [Decimal(str(value))]
        return f'text COLLATE "C" {_COMPARISONS[op]} %s', [value]
    given = value if isinstance(value, list) else [value]
    by_kind = {
        "text = ANY(%s)": [item for item in given if isinstance(item, str)],
        "lower(text) = ANY(%s)": [_text(item) for item in given if isinstance(item, bool)],
        f"{number} = ANY(%s)": [Decimal(str(item)) for item in given if _is_number(item)],
    }
    used = {test: items for test, items in by_kind.items() if items}
    return " OR ".join(used), list(used.values())


def describe(condition: Condition) -> str:
    subject, op, value = name(condition), condition["op"], condition["value"]
    if op == "exists":
        return f"{subject} is set" if value else f"{subject} is not set"
    return f"{subject} {OPERATORS[op]} {value_as_text(value)}"


def name(condition: Condition) -> str:
    """The field's shortest spelling that still means the same."""
    short = condition["field"].removeprefix(_PREFIX)
    return condition["field"] if short in _COLUMNS or short.startswith(_PREFIX) else short


def value_as_text(value: Any) -> str:
    return ", ".join(map(_text, value)) if isinstance(value, list) else _text(value)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
