"""Reads the columns in which other products' exports give a mailbox, a number or a zone."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from notifier.imports.files import cells
from notifier.imports.files.rows import first_value, squeeze

ADDRESS_READERS: dict[str, Callable[[object], str]] = {"email": cells.email, "phone": cells.phone}
_READERS = ADDRESS_READERS | {"timezone": cells.time_zone}
# The likeliest to take a message comes first.
_FIELDS = {
    **dict.fromkeys(["sms", "smsphonenumber", "mobilephone", "mobile", "cellphone"], "phone"),
    **dict.fromkeys(["mobilenumber", "phonenumber", "phone1value"], "phone"),
    "email1value": "email",
    "timezoneid": "timezone",
}


def fill(fields: dict[str, Any], row: Mapping[str, Any]) -> None:
    """Fill the fields that are missing, from the first such column that holds a valid value."""
    for name, field in _find(tuple(row)):
        if field not in fields:
            with suppress(ValueError):
                fields[field] = _READERS[field](first_value(row[name]))


@lru_cache(maxsize=256)
def _find(names: tuple[str, ...]) -> list[tuple[str, str]]:
    given = {squeeze(name): name for name in names}
    return [(given[heading], field) for heading, field in _FIELDS.items() if heading in given]
