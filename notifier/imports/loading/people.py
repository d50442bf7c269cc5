"""Reads a row as what it says about one person."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from notifier.channels import ADDRESS_FIELDS
from notifier.errors import Invalid
from notifier.imports.files import cells
from notifier.imports.files.rows import Columns, Refuse, Refused, Row, first_value, squeeze
from notifier.imports.loading import opt_outs
from notifier.imports.loading.consent import ConsentReview
from notifier.people.quiet_hours import QuietHours
from notifier.people.recipients import ATTRIBUTES_TOO_LARGE, MAX_ATTRIBUTES_BYTES, attributes_fit
from notifier.templating import categories
from notifier.validation import values
from notifier.validation.storable import check_storable

# Cleaned values by column, with the other columns under "attributes". "attributeBytes" has their
# size, and "row" the row's number. "devices" and "optOut" gather all that the row gives of each.
Person = dict[str, Any]

MAX_HEADING_LENGTH = 200

# The likeliest to take a message comes first.
_FIELDS = {
    **dict.fromkeys(["sms", "smsphonenumber", "mobilephone", "mobile", "cellphone"], "phone"),
    **dict.fromkeys(["mobilenumber", "phonenumber", "phone1value"], "phone"),
    "email1value": "email",
}


class Device(NamedTuple):
    token: str
    # None keeps what a known token has.
    platform: str | None
    app: str | None


def _platform(cell: object) -> str:
    if (platform := cells.text(cell).lower()) not in values.PLATFORMS:
        raise ValueError(f"Must be {' or '.join(values.PLATFORMS)}: whichever issued the token.")
    return platform


def _token(cell: object) -> str:
    return values.push_token(cells.text(cell))


def _device(token: str, platform: str | None, app: str | None) -> Device:
    return Device(values.device_token(token, platform), platform, app)


def _listed_device(item: object) -> Device:
    if not isinstance(item, dict) or "token" not in item:
        raise ValueError("Each must be an object with a token.")
    if unknown := item.keys() - {"token", "platform", "app", "registeredAt"}:
        raise ValueError(f"A device has a token, a platform and an app, and no {min(unknown):.40}.")
    platform, app = item.get("platform"), item.get("app")
    return _device(
        _token(item["token"]),
        None if platform is None else _platform(platform),
        None if app is None else values.identifier(app),
    )


def _listed_devices(cell: object) -> list[object] | None:
    return cells.objects_with(cell, ("token", "platform"))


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
    "pushToken": _token,
    "pushPlatform": _platform,
    "pushApp": values.identifier,
    "optOut": opt_outs.from_cell,
    "attributes": _attributes,
}
# In any shape but the API's, these are attributes.
_LISTS = frozenset({"devices", "preferences"})

COLUMNS = Columns(
    required=("userId",),
    optional=tuple(_READERS)[1:],
    aliases={"email address": "email", "phone number": "phone", "mobile number": "phone"},
    keep_others=True,
    advice="Add one, rename the column, or name another as the idColumn.",
    review=ConsentReview,
)


def columns(id_column: str) -> Columns:
    """Return the known columns of a file of users.

    Its ids are under `id_column`, if that is given.
    """
    if not (id_column := id_column.strip()):
        return COLUMNS
    if len(id_column) > MAX_HEADING_LENGTH or not id_column.isprintable():
        raise Invalid("idColumn", f"Must be a heading of up to {MAX_HEADING_LENGTH} characters.")
    # Such a file is another product's export, with numbers as people typed them. A bad one must
    # not cost its row, so they are left to `other_headings`.
    aliases = {alias: name for alias, name in COLUMNS.aliases.items() if name != "phone"}
    return replace(COLUMNS, id_column=id_column, aliases=aliases, advice="Check the idColumn.")


def read(rows: Iterable[Row], refuse: Refuse) -> Iterator[Person]:
    address_columns = lru_cache(maxsize=256)(_find_address_columns)
    for number, row in rows:
        person: Person = {"row": number}
        others = {}
        try:
            for name, cell in row.items():
                if reader := _READERS.get(name):
                    person[name] = reader(cell)
                elif name.lower() not in _LISTS or not _read_list(name.lower(), cell, person):
                    others[name] = cell
        except ValueError as error:
            refuse(Refused.build(number, name, str(error), cell))
            continue
        if "preferences" in person:
            person.setdefault("optOut", []).extend(person.pop("preferences"))
        if "pushToken" in person:
            device = _device(person["pushToken"], person.get("pushPlatform"), person.get("pushApp"))
            person.setdefault("devices", []).append(device)
        if others:
            for name, field in address_columns(tuple(others)):
                if field not in person:
                    with suppress(ValueError):
                        person[field] = _READERS[field](first_value(others[name]))
            person["attributes"] = person.get("attributes", {}) | others
        person["attributeBytes"] = len(dump(person["attributes"])) if "attributes" in person else 0
        if person["attributeBytes"] > MAX_ATTRIBUTES_BYTES:
            refuse(Refused(number, "attributes", ATTRIBUTES_TOO_LARGE))
        else:
            yield person


def _read_list(name: str, cell: object, person: Person) -> bool:
    """Read a cell that lists devices or preferences into `person`.

    Return False if it is an attribute.
    """
    if name == "devices":
        if (items := _listed_devices(cell)) is not None:
            person.setdefault("devices", []).extend(map(_listed_device, items))
    elif (items := opt_outs.listed_preferences(cell)) is not None:
        person.setdefault("preferences", []).extend(opt_outs.from_preferences(items))
    return items is not None


def keys(rows: Iterable[Row]) -> Iterator[str]:
    """Yield the user ids and the tokens that these rows name."""
    for _, row in rows:
        try:
            yield cells.identifier(row["userId"])
        except ValueError:
            continue
        if "pushToken" in row:
            yield str(row["pushToken"]).lower()
        for name, cell in row.items():
            if name.lower() == "devices":
                devices = (item for item in _listed_devices(cell) or () if isinstance(item, dict))
                yield from (str(device.get("token")).lower() for device in devices)


def that_fit(
    rows: Iterable[Person], stored: dict[str, dict[str, Any]], refuse: Refuse
) -> Iterator[Person]:
    """Refuse each row that would take these users' stored attributes beyond the limit."""
    for row in rows:
        if row["userId"] in stored and "attributes" in row:
            merged = stored[row["userId"]] | row["attributes"]
            if not attributes_fit(merged):
                refuse(Refused(row["row"], "attributes", ATTRIBUTES_TOO_LARGE))
                continue
            stored[row["userId"]] = merged
        yield row


def that_can_opt_out(rows: Iterable[Person], refuse: Refuse) -> Iterator[Person]:
    """Refuse each row that would switch off a type that is unknown or mandatory."""
    can_be_stopped = categories.names()
    for row in rows:
        try:
            if "optOut" in row:
                row["optOut"] = opt_outs.checked(row["optOut"], can_be_stopped)
        except ValueError as error:
            refuse(Refused.build(row["row"], "optOut", str(error)))
        else:
            yield row


def dump(attributes: dict[str, Any]) -> bytes:
    try:
        return orjson.dumps(attributes)
    except TypeError:
        # orjson stops at 64-bit integers.
        return json.dumps(attributes, ensure_ascii=False).encode()


def combine(earlier: Person, later: Person) -> Person:
    """Merge two rows about one person, as saving one after the other would."""
    combined = earlier | later
    combined["attributeBytes"] += earlier["attributeBytes"]
    if "attributes" in earlier and "attributes" in later:
        combined["attributes"] = earlier["attributes"] | later["attributes"]
    for name in ADDRESS_FIELDS:
        changed = name in later and later[name].lower() != earlier.get(name, "").lower()
        if changed and f"{name}Verified" not in later:
            combined.pop(f"{name}Verified", None)
    return combined


def _find_address_columns(names: tuple[str, ...]) -> list[tuple[str, str]]:
    """Return the columns that may hold an address, each with the field that it could fill."""
    given = {squeeze(name): name for name in names}
    return [(given[heading], field) for heading, field in _FIELDS.items() if heading in given]
