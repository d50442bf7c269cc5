"""Reads a row as what it says about one person."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import orjson

from notifier.channels import ADDRESS_FIELDS
from notifier.errors import Invalid
from notifier.imports.files import cells
from notifier.imports.files.notes import Note
from notifier.imports.files.rows import Columns, Doubtful, Refuse, Refused, RefusedCells, Row
from notifier.imports.loading import consent, devices, foreign_columns, leavers, onesignal, opt_outs
from notifier.imports.loading.leavers import Leaver
from notifier.people.quiet_hours import QuietHours
from notifier.people.recipients import ATTRIBUTES_TOO_LARGE, MAX_ATTRIBUTES_BYTES, attributes_fit
from notifier.templating import categories
from notifier.validation import values
from notifier.validation.storable import check_storable

# Cleaned values by column, with the other columns under "attributes". "attributeBytes" has their
# size, and "row" the row's number. "devices" and "optOut" gather all that the row gives of each.
Person = dict[str, Any]

MAX_HEADING_LENGTH = 200

_NO_ZONE = "The timezone was left out, since it is no IANA name such as Asia/Kolkata."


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
    "quietHours": _quiet_hours,
    "pushToken": devices.token,
    "pushPlatform": devices.platform,
    "pushApp": values.identifier,
    "attributes": _attributes,
}
# In lower case. In a shape that is not known, the lists among them are attributes.
_SPECIAL = frozenset({"timezone", "optout", "preferences", "devices", "push_tokens", "pushtokens"})

COLUMNS = Columns(
    required=("userId",),
    optional=(*tuple(_READERS)[1:], "timezone", "optOut"),
    aliases={"email address": "email", "phone number": "phone", "mobile number": "phone"},
    keep_others=True,
    advice="Add one, rename the column, or name another as the idColumn.",
    has_opt_outs=True,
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
    # not cost its row, so they are left to `foreign_columns`.
    aliases = {alias: name for alias, name in COLUMNS.aliases.items() if name != "phone"}
    return replace(COLUMNS, id_column=id_column, aliases=aliases, advice="Check the idColumn.")


def read(rows: Iterable[Row], refuse: Refuse, note: Note) -> Iterator[Person | Leaver]:
    """Yield each row's person or, if the row is refused, any opt-outs in it."""
    for number, row in rows:
        said = consent.read(row)
        if type(row) is not RefusedCells:
            try:
                if said and said.fault:
                    raise said.fault
                person = _person(number, row, note)
            except Invalid as error:
                field = error.field or ""
                quoted = row.get(field)
                if error.detail == ATTRIBUTES_TOO_LARGE or devices.holds_keys(quoted):
                    quoted = None
                refuse(Refused.build(number, field, error.detail, quoted))
            else:
                if said:
                    person["optOut"] = said.opt_outs
                yield person
                continue
        if said and (said.opt_outs or said.presumed):
            yield leavers.from_row(row, said.opt_outs, said.presumed)


def _person(number: int, row: dict[str, Any], note: Note) -> Person:
    person: Person = {"row": number}
    others = {}
    left_out: list[str] = []
    try:
        for name, cell in row.items():
            if reader := _READERS.get(name):
                person[name] = reader(cell)
            elif name.lower() in _SPECIAL and _read_special(name.lower(), cell, person, left_out):
                continue
            elif type(cell) is Doubtful:
                left_out.append(f"{name[:100]} was left out. {cell.reason}")
            else:
                others[name] = cell
    except ValueError as error:
        raise Invalid(name, str(error)) from None
    is_live = True
    if others:
        foreign_columns.fill(person, others)
        if not onesignal.COLUMNS.isdisjoint(others):
            is_live = onesignal.is_subscribed(others)
            _read_identifier(others, is_live, person, left_out)
        person["attributes"] = person.get("attributes", {}) | others
    if "pushToken" in person:
        token, app = person["pushToken"], person.get("pushApp")
        device = devices.build(token, person.get("pushPlatform"), app, is_live)
        person.setdefault("devices", []).append(device)
    person["attributeBytes"] = len(dump(person["attributes"])) if "attributes" in person else 0
    if person["attributeBytes"] > MAX_ATTRIBUTES_BYTES:
        raise Invalid("attributes", ATTRIBUTES_TOO_LARGE)
    if "timezone" in row and "timezone" not in person:
        left_out.append(_NO_ZONE)
    for sentence in left_out:
        note(number, sentence)
    return person


def _read_special(name: str, cell: object, person: Person, left_out: list[str]) -> bool:
    """Read a cell into `person`, or return False if it is an attribute."""
    if name == "timezone":
        # Without a zone they get messages at another hour, but without the row they get none.
        with suppress(ValueError):
            person[name] = cells.time_zone(cell)
        return True
    if name in ("optout", "preferences"):
        return name == "optout" or opt_outs.listed_preferences(cell) is not None
    if (items := devices.listed(cell)) is None:
        return False
    for item in items:
        if name == "devices":
            _add(devices.from_api(item), person, left_out, devices.NO_SUBSCRIPTION)
        else:
            _add(devices.from_braze(item), person, left_out)
    return True


def _read_identifier(
    others: dict[str, Any], is_live: bool, person: Person, left_out: list[str]
) -> None:
    """Read the address or the token that OneSignal gives as `identifier`."""
    if "identifier" not in others or "device_type" not in others:
        return
    cell = others.pop("identifier")
    try:
        if kind := onesignal.address_type(others):
            person.setdefault(kind[0], _READERS[kind[0]](cell))
        else:
            _add(devices.on_system(cell, onesignal.system(others), is_live), person, left_out)
    except ValueError as error:
        raise Invalid("identifier", str(error)) from None


def _add(
    device: devices.Device | None,
    person: Person,
    left_out: list[str],
    why_none: str = devices.NOT_CARRIED,
) -> None:
    if device:
        person.setdefault("devices", []).append(device)
    elif why_none not in left_out:
        left_out.append(why_none)


def keys(rows: Iterable[Row]) -> Iterator[str]:
    """Yield the user ids and the tokens of the rows that can be saved."""
    for person in read(rows, lambda refused: None, lambda number, sentence: None):
        if isinstance(person, dict):
            yield person["userId"]
            yield from (device.token.lower() for device in person.get("devices", ()))
        elif person.user_id:
            yield person.user_id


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
