"""Turns a batch of rows into the text that COPY takes, with each person and token once."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db import connection

from notifier.imports import people
from notifier.imports.people import Person

# No cleaned value holds a control character, so one can stand for NULL until the text is escaped.
_NULL = "\0"


class Batch(NamedTuple):
    rows: int
    people: bytes
    devices: bytes


def stage(rows: list[Person]) -> Batch:
    places: dict[str, int] = {}
    merged: dict[int, Person] = {}
    devices: dict[str, str] = {}
    for person in rows:
        place = places.setdefault(person["userId"], len(places))
        merged[place] = people.combine(merged[place], person) if place in merged else person
        if token := person.get("pushToken"):
            platform, app = person.get("pushPlatform", _NULL), person.get("pushApp", _NULL)
            devices[token] = f"{place}\t{token}\t{platform}\t{app}\n"
    lines = (_line(place, person) for place, person in merged.items())
    return Batch(len(rows), _escape(lines), _escape(devices.values()))


def copy(batch: Batch) -> None:
    with connection.wrap_database_errors, connection.cursor() as cursor:
        for table, text in (("staged_people", batch.people), ("staged_devices", batch.devices)):
            with cursor.copy(f"COPY {table} FROM STDIN") as stream:
                stream.write(text)


def _line(place: int, person: Person) -> str:
    get = person.get
    start, end = get("quietHours", (_NULL, _NULL))
    attributes = people.dump(person["attributes"]).decode() if "attributes" in person else _NULL
    return (
        f"{place}\t{person['userId']}\t{get('locale', _NULL)}\t{get('timezone', _NULL)}\t"
        f"{start}\t{end}\t{attributes}\t"
        f"{get('email', _NULL)}\t{get('emailVerified', _NULL)}\t"
        f"{get('phone', _NULL)}\t{get('phoneVerified', _NULL)}\n"
    )


def _escape(lines: Iterable[str]) -> bytes:
    return "".join(lines).replace("\\", "\\\\").replace(_NULL, "\\N").encode()
