"""Finds addresses under the headings that Google, Outlook and others give them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from notifier.imports.files import cells
from notifier.imports.files.rows import first_value, squeeze

# The likeliest to take a message comes first.
_HEADINGS = {
    **dict.fromkeys(["sms", "smsphonenumber", "mobilephone", "mobile", "cellphone"], "phone"),
    **dict.fromkeys(["mobilenumber", "phonenumber", "phone1value"], "phone"),
    "email1value": "email",
}
_READERS: dict[str, Callable[[object], str]] = {"phone": cells.phone, "email": cells.email}


def addresses(attributes: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The valid addresses among a row's other columns, each after the field that it could fill."""
    for name, field in _address_columns(tuple(attributes)):
        with suppress(ValueError):
            yield field, _READERS[field](first_value(attributes[name]))


@lru_cache(maxsize=256)
def _address_columns(names: tuple[str, ...]) -> list[tuple[str, str]]:
    given = {squeeze(name): name for name in names}
    return [(given[heading], field) for heading, field in _HEADINGS.items() if heading in given]
