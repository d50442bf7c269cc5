"""Reads a row as what it says about one person."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import orjson

from notifier.channels import ADDRESS_FIELDS
from notifier.errors import Invalid
from notifier.imports.files import cells
from notifier.imports.files.rows import Columns, Refuse, Refused, Row
from notifier.people.quiet_hours import QuietHours
from notifier.people.recipients import ATTRIBUTES_TOO_LARGE, MAX_ATTRIBUTES_BYTES, attributes_fit
from notifier.validation import values
from notifier.validation.storable import check_storable

# Cleaned values by column, with the other columns under "attributes". "attributeBytes" has their
# size, and "row" the row's number.
Person = dict[str, Any]


def _platform(cell: object) -> str:
    if (platform := cells.text(cell).lower()) not in values.PLATFORMS:
        raise ValueError(f"Must be {' or '.join(values.PLATFORMS)}: whichever issued the token.")
    return platform


def _quiet_hours(cell: object) -> QuietHours:
    span = f"{cell.get('start')}-{cell.get('end')}" if isinstance(cell, dict) else cells.text(cell)
    try:
        return QuietHours.parse(span)
    except ValueError:
        raise ValueError("Must be two times of day, such as 22:00-08:00.") from None


def _attributes(cell: object) -> dict[str, Any]:
    try:
        attributes = json.loads(cell) if isinstance(cell, str) else cell
        check_storable(attributes)
    except Invalid as error:
        raise ValueError(error.detail) from None
    except (ValueError, RecursionError):
        attributes = None
    if not isinstance(attributes, dict):
        raise ValueError("Must be a JSON object.")
    return {key: value for key, value in attributes.items() if value is not None}


_READERS: dict[str, Callable[[object], object]] = {
    "userId": cells.identifier,
    "email": cells.email,
    "emailVerified": cells.flag,
    "phone": cells.phone,
    "phoneVerified": cells.flag,
    "locale": lambda cell: values.locale(cells.text(cell)),
    "timezone": lambda cell: values.time_zone(cells.text(cell)),
    "quietHours": _quiet_hours,
    "pushToken": lambda cell: values.push_token(cells.text(cell)),
    "pushPlatform": _platform,
    "pushApp": values.identifier,
    "attributes": _attributes,
}

COLUMNS = Columns(
    required=("userId",),
    optional=tuple(_READERS)[1:],
    aliases={"email address": "email", "phone number": "phone", "mobile number": "phone"},
    keep_others=True,
)


def read(rows: Iterable[Row], refuse: Refuse) -> Iterator[Person]:
    for number, row in rows:
        person: Person = {"row": number}
        others = {}
        try:
            for name, cell in row.items():
                if reader := _READERS.get(name):
                    person[name] = reader(cell)
                else:
                    others[name] = cell
        except ValueError as error:
            refuse(Refused.of(number, name, str(error), cell))
            continue
        if others:
            person["attributes"] = person.get("attributes", {}) | others
        person["attributeBytes"] = len(dump(person["attributes"])) if "attributes" in person else 0
        if person["attributeBytes"] > MAX_ATTRIBUTES_BYTES:
            refuse(Refused(number, "attributes", ATTRIBUTES_TOO_LARGE))
        else:
            yield person


def keys(rows: Iterable[Row]) -> Iterator[str]:
    """The user ids and the tokens that these rows name."""
    for _, row in rows:
        try:
            yield cells.identifier(row["userId"])
        except ValueError:
            continue
        if "pushToken" in row:
            yield str(row["pushToken"]).lower()


def that_fit(
    rows: Iterable[Person], stored: dict[str, dict[str, Any]], refuse: Refuse
) -> Iterator[Person]:
    """Refuses each row that would take these users' stored attributes beyond the limit."""
    for row in rows:
        if row["userId"] in stored and "attributes" in row:
            merged = stored[row["userId"]] | row["attributes"]
            if not attributes_fit(merged):
                refuse(Refused(row["row"], "attributes", ATTRIBUTES_TOO_LARGE))
                continue
            stored[row["userId"]] = merged
        yield row


def dump(attributes: dict[str, Any]) -> bytes:
    try:
        return orjson.dumps(attributes)
    except TypeError:
        # orjson stops at 64-bit integers.
        return json.dumps(attributes, ensure_ascii=False).encode()


def combine(earlier: Person, later: Person) -> Person:
    """What saving one row after the other would leave."""
    combined = earlier | later
    combined["attributeBytes"] += earlier["attributeBytes"]
    if "attributes" in earlier and "attributes" in later:
        combined["attributes"] = earlier["attributes"] | later["attributes"]
    for name in ADDRESS_FIELDS:
        changed = name in later and later[name].lower() != earlier.get(name, "").lower()
        if changed and f"{name}Verified" not in later:
            combined.pop(f"{name}Verified", None)
    return combined
