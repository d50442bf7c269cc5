"""Turns an audience's conditions into SQL. Their values are always bound as parameters."""

import json
from decimal import Decimal
from typing import Any

from django.conf import settings

from campaigns.targeting import conditions
from campaigns.targeting.conditions import Condition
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


def to_sql(condition: Condition) -> Predicate:
    """Return a condition as an SQL predicate that is never null."""
    predicates = [_plain(each) for each in conditions.alternatives(condition)]
    either = " OR ".join(sql for sql, _ in predicates)
    return f"({either})", [parameter for _, parameters in predicates for parameter in parameters]


def _plain(condition: Condition) -> Predicate:
    field, op, value = condition["field"], condition["op"], condition["value"]
    if field == conditions.CREATED_AT:
        return _signed_up(op, value)
    if field == "email":
        value = (
            [item.lower() for item in value] if isinstance(value, list) else _text(value).lower()
        )
    if field in _TEXTS:
        subject, parameters = f"SELECT {_TEXTS[field]} AS text, NULL::jsonb AS json", []
    else:
        subject = "SELECT r.attributes ->> %s AS text, r.attributes -> %s AS json"
        parameters = [field.removeprefix(conditions.ATTRIBUTE)] * 2
    predicate, operands = _predicate(op, value)
    truth = "NOT TRUE" if conditions.is_negative(condition) else "TRUE"
    return f"(SELECT ({predicate}) IS {truth} FROM ({subject}) AS subject)", [
        *operands,
        *parameters,
    ]


def _signed_up(op: str, value: str) -> Predicate:
    operator = (conditions.COMPARISONS | {"eq": "=", "ne": "<>"})[op]
    if conditions.is_day(value):
        return f"(r.created_at AT TIME ZONE %s)::date {operator} %s::date", [
            settings.TIME_ZONE,
            value,
        ]
    return f"r.created_at {operator} %s::timestamptz", [value]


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
