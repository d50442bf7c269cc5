"""Turns a batch of rows into the text that COPY takes, with each person and token once."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from django.db import connection

from notifier.channels import ADDRESS_FIELDS
from notifier.codes import AddressKind
from notifier.imports.loading import people
from notifier.imports.loading.people import Device, Person

# No cleaned value holds a control character, so one can stand for NULL until the text is escaped.
_NULL = "\0"
_DEVICE = str(AddressKind.DEVICE.value)
_ADDRESSES = [(name, f"{name}Verified", str(k.value)) for name, k in ADDRESS_FIELDS.items()]


class Batch(NamedTuple):
    rows: list[Person]
    people: bytes
    addresses: bytes
    # Each person's user id, by place.
    user_ids: list[str]
    has_opt_outs: bool


def stage(rows: list[Person]) -> Batch:
    """Turn rows into COPY text.

    A person's position, from 1, ties their addresses to them until they have an id.
    """
    merged: dict[str, Person] = {}
    last_with_token: dict[str, tuple[str, Device]] = {}
    for row in rows:
        user_id = row["userId"]
        merged[user_id] = people.combine(merged[user_id], row) if user_id in merged else row
        for device in row.get("devices", ()):
            last_with_token[device.token] = user_id, device
    persons = merged.values()
    addresses = _addresses(persons, last_with_token.values())
    return Batch(
        rows,
        _numbered(map(_person, persons)),
        _numbered(addresses),
        user_ids=list(merged),
        has_opt_outs=any("optOut" in person for person in persons),
    )


def copy(batch: Batch) -> None:
    with connection.wrap_database_errors, connection.cursor() as cursor:
        for table, text in (("staged_people", batch.people), ("staged_addresses", batch.addresses)):
            with cursor.copy(f"COPY {table} FROM STDIN") as stream:
                stream.write(text)


def _person(person: Person) -> str:
    get = person.get
    start, end = get("quietHours", (_NULL, _NULL))
    attributes = people.dump(person["attributes"]).decode() if "attributes" in person else _NULL
    return (
        f"{person['userId']}\t{get('locale', _NULL)}\t{get('timezone', _NULL)}\t"
        f"{start}\t{end}\t{attributes}\t{person['attributeBytes']}"
    )


def _addresses(persons: Collection[Person], devices: Iterable[tuple[str, Device]]) -> Iterator[str]:
    """Yield address lines person by person, so that a fan-out finds them together on disk."""
    devices_of: dict[str, list[Device]] = {}
    for user_id, device in devices:
        devices_of.setdefault(user_id, []).append(device)
    for place, person in enumerate(persons, 1):
        for token, platform, app in devices_of.get(person["userId"], ()):
            yield f"{place}\t{_DEVICE}\t{token}\t{_NULL}\t{platform or _NULL}\t{app or _NULL}"
        for name, flag, kind in _ADDRESSES:
            if name in person or flag in person:
                value, verified = person.get(name, _NULL), person.get(flag, _NULL)
                yield f"{place}\t{kind}\t{value}\t{verified}\t{_NULL}\t{_NULL}"


def _numbered(lines: Iterable[str]) -> bytes:
    text = "".join([f"{number}\t{line}\n" for number, line in enumerate(lines, 1)])
    return text.replace("\\", "\\\\").replace(_NULL, "\\N").encode()
