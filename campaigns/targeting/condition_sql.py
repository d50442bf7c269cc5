"""Turns an audience's conditions into SQL. Their values are always bound as parameters."""

import json
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from campaigns.targeting import conditions, time_sql
from campaigns.targeting.conditions import Condition
from campaigns.targeting.times import Start
from notifier.codes import AddressKind, AddressState

# SQL about the recipient `r`, with its parameters.
Predicate = tuple[str, list[Any]]

# An import from CSV stores every attribute as text, so 5 must match "5", and true "TRUE".
_NUMBER = r"CASE WHEN text ~ '^-?[0-9]{1,30}(\.[0-9]{1,30})?$' THEN text::numeric END"


def _address(kind: AddressKind) -> str:
    # OFFSET 0 keeps this an index probe, whatever the statistics say.
    return f"""(
        SELECT lower(value) FROM (
            SELECT kind, state, value FROM notifier_address WHERE recipient_id = r.id OFFSET 0
        ) AS own WHERE kind = {kind:d} AND state = {AddressState.ACTIVE:d}
    )"""


_TEXTS = {
    "locale": "nullif(r.locale, '')",
    "timezone": "nullif(r.timezone, '')",
    "email": _address(AddressKind.EMAIL),
    "phone": _address(AddressKind.PHONE),
}


def to_sql(condition: Condition, start: Start) -> Predicate:
    """Return a condition as an SQL predicate that is never null."""
    return join("OR", [_plain(each, start) for each in conditions.alternatives(condition)])


def join(operator: str, predicates: Sequence[Predicate]) -> Predicate:
    joined = f" {operator} ".join(sql for sql, _ in predicates)
    return f"({joined})", [parameter for _, parameters in predicates for parameter in parameters]


def _plain(condition: Condition, start: Start) -> Predicate:
    field, op, value = condition["field"], condition["op"], condition["value"]
    if field == "email":
        value = (
            [item.lower() for item in value] if isinstance(value, list) else _text(value).lower()
        )
    if conditions.compares_times(condition):
        subject, parameters = time_sql.subject(field)
        # OFFSET 0 finds the time once, however often the predicate names it.
        subject += " OFFSET 0"
        predicate, operands = time_sql.predicate(field, op, value, start)
    else:
        subject, parameters = _subject(field)
        predicate, operands = _predicate(op, value)
    truth = "NOT TRUE" if conditions.is_negative(condition) else "TRUE"
    sql = f"(SELECT ({predicate}) IS {truth} FROM ({subject}) AS subject)"
    return sql, [*operands, *parameters]


def _subject(field: str) -> Predicate:
    if field in _TEXTS:
        return f"SELECT {_TEXTS[field]} AS text, NULL::jsonb AS json", []
    name = field.removeprefix(conditions.ATTRIBUTE)
    return "SELECT r.attributes ->> %s AS text, r.attributes -> %s AS json", [name, name]


def _predicate(op: str, value: Any) -> Predicate:
    if op == "exists":
        return "text <> ''", []
    if op == "startsWith":
        return "starts_with(text, %s)", [_text(value)]
    if op == "contains":
        either = "jsonb_typeof(json) = 'array' THEN json @> %s::jsonb ELSE strpos(text, %s) > 0"
        return f"CASE WHEN {either} END", [json.dumps([value]), _text(value)]
    if operator := conditions.COMPARISONS.get(op):
        if conditions.is_number(value):
            return f"{_NUMBER} {operator} %s", [Decimal(str(value))]
        return f'text COLLATE "C" {operator} %s', [value]
    given = value if isinstance(value, list) else [value]
    by_kind = {
        "text = ANY(%s)": [item for item in given if isinstance(item, str)],
        "lower(text) = ANY(%s)": [_text(item) for item in given if isinstance(item, bool)],
        f"{_NUMBER} = ANY(%s)": [Decimal(str(n)) for n in given if conditions.is_number(n)],
    }
    used = {predicate: items for predicate, items in by_kind.items() if items}
    return " OR ".join(used), list(used.values())


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
