"""Creates and updates people from rows."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db import connection, transaction

from notifier import values
from notifier.errors import Invalid
from notifier.imports.tables import Row
from notifier.sql import Statements

SQL = Statements("imports")


def _flag(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise ValueError("Must be true or false.")
    return text.lower() in ("true", "1")


def _platform(text: str) -> str:
    if text.lower() not in values.PLATFORMS:
        raise ValueError(f"Must be one of {', '.join(values.PLATFORMS)}.")
    return text.lower()


_COLUMNS: dict[str, Callable[[str], object]] = {
    "userId": values.identifier,
    "email": values.email,
    "emailVerified": _flag,
    "phone": values.phone,
    "phoneVerified": _flag,
    "locale": values.locale,
    "timezone": values.time_zone,
    "pushToken": values.push_token,
    "pushPlatform": _platform,
}


class Refused(NamedTuple):
    row: int
    field: str
    error: str


@dataclass
class Report:
    created: int = 0
    updated: int = 0
    duplicates: int = 0


@transaction.atomic
def load(rows: Iterable[Row], refuse: Callable[[Refused], object]) -> Report:
    SQL.run("create_staging")
    staged = 0
    with connection.cursor() as cursor, cursor.copy("COPY staged_users FROM STDIN") as copy:
        for number, row in rows:
            try:
                copy.write_row([number, *_clean(row)])
                staged += 1
            except Invalid as error:
                refuse(Refused(number, error.field or "", error.detail))
    created, people = SQL.rows("merge_people")[0]
    SQL.run("merge_addresses")
    return Report(created, people - created, staged - people)


def _clean(row: dict[str, Any]) -> list[object]:
    for name, value in row.items():
        if "\\u0000" in json.dumps([name, value]):
            raise Invalid(name.replace("\0", ""), "Must not contain a NUL character.")
    if row.get("userId") is None:
        raise Invalid("userId", "Is missing.")
    cleaned = []
    for name, clean in _COLUMNS.items():
        try:
            cleaned.append(None if row.get(name) is None else clean(str(row[name])))
        except ValueError as error:
            raise Invalid(name, str(error)) from None
    return [*cleaned, json.dumps({k: v for k, v in row.items() if k not in _COLUMNS})]
