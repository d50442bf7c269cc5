"""Reads cells as values, undoing or naming what spreadsheets do to them. Raises ValueError."""

import json
import re
from collections.abc import Collection
from contextlib import suppress

from notifier.errors import Invalid
from notifier.imports.files.rows import Doubtful
from notifier.validation import values
from notifier.validation.storable import check_storable

_ROUNDED = re.compile(r"-?\d([.,]\d+)?[Ee]\+\d+")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_DECIMAL = re.compile(r"\d+[.,]0{1,2}")
_ERROR = re.compile(r"#(REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|ERROR!|SPILL!|CALC!)|#{3,}")
FLAGS = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "0", "0.0"], False
)


def marked(cell: str, *, has_decimal_comma: bool) -> str:
    """Return a cell of CSV, as Doubtful if a spreadsheet may have changed what it says."""
    if is_error(cell):
        reason = "Is a spreadsheet's error, not a value."
    elif _ROUNDED.fullmatch(cell):
        reason = "A spreadsheet has rounded this number. Format the column as text."
    elif has_decimal_comma and _GROUPED.fullmatch(cell):
        reason = "The point may mark thousands or decimals. Write 12000 or 12.0, not 12.000."
    else:
        return cell
    doubtful = Doubtful(cell)
    doubtful.reason = reason
    return doubtful


def is_error(cell: str) -> bool:
    return bool(_ERROR.fullmatch(cell))


def identifier(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        cell = int(cell)
    if isinstance(cell, str) and not cell.isalnum():
        if _ROUNDED.fullmatch(cell):
            raise ValueError("A spreadsheet has rounded this id. Format the column as text.")
        if _DECIMAL.fullmatch(cell):
            raise ValueError("This id was saved as a decimal number. Format the column as text.")
        if is_error(cell):
            raise ValueError("This is a spreadsheet's error, not an id.")
    return values.identifier(cell)


def text(cell: object) -> str:
    if not isinstance(cell, str):
        raise ValueError("Must be a string.")
    return cell


def flag(cell: object) -> bool:
    try:
        return FLAGS[str(cell).lower()]
    except KeyError:
        raise ValueError("Must be true or false.") from None


def email(cell: object) -> str:
    address = text(cell).removeprefix("mailto:")
    if address.endswith(">"):
        address = address[:-1].rpartition("<")[2] if address.count("@") == 1 else address
    return values.email(address)


def phone(cell: object) -> str:
    # An apostrophe is how people keep a spreadsheet from dropping the plus.
    number = str(cell) if type(cell) in (int, float) else text(cell).removeprefix("'")
    if number.endswith(".0") and number[:-2].lstrip("+").isdigit():
        number = number[:-2]
    return values.phone(number)


def time_zone(cell: object) -> str:
    return values.time_zone(text(cell))


def address(cell: object) -> str:
    """Read a cell as a mailbox or a number."""
    if "@" in str(cell):
        return email(cell)
    if not re.search(r"\d", str(cell)):
        raise ValueError("Must be an email address or a phone number.")
    return phone(cell)


def unpacked(cell: object) -> object:
    """Return the list or the object that a cell holds as JSON, or else the cell."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        with suppress(ValueError, RecursionError, Invalid):
            check_storable(value := json.loads(cell))
            return value
    return cell


def objects_with(cell: object, keys: Collection[str]) -> list[object] | None:
    """Return the cell as a list, if it is empty or holds an object with one of these keys."""
    cell = unpacked(cell)
    items = cell if isinstance(cell, list) else [cell]
    known = any(isinstance(item, dict) and not item.keys().isdisjoint(keys) for item in items)
    return items if known or not items else None
