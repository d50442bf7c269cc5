"""Turns a typed value into the JSON that a caller would send, and back."""

import json
import re
from decimal import Decimal
from typing import Any

# With commas between groups of digits or without. A leading zero makes it a code, and so text.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})(\.[0-9]+)?")
_LONGEST_NUMBER = 30
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_ITEM = re.compile(rf"\s*({_QUOTED}(?=\s*(?:,|$))|[^,]+)")
_GROUPED_DIGITS = re.compile(r"(^|[\s,])-?[0-9]{1,3},[0-9]{3}\b")


def read(text: str) -> Any:
    """Parse typed text as true or false in any case, a number, or else text.

    Quotes make anything text.
    """
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if len(text) <= _LONGEST_NUMBER and _NUMBER.fullmatch(text):
        digits = text.replace(",", "")
        return float(digits) if "." in digits else int(digits)
    return read_text(text)


def read_text(text: str) -> str:
    if not is_quoted(text):
        return text
    try:
        return str(json.loads(text))
    except ValueError:
        raise ValueError(r"Between quotes, write a backslash as \\.") from None


def items(text: str) -> list[str]:
    """Split text at commas, into values that are still as typed."""
    if _GROUPED_DIGITS.search(re.sub(_QUOTED, "", text)):
        raise ValueError("Put a space after each comma, and no comma inside a number.")
    return [item.strip() for item in _ITEM.findall(text) if item.strip()]


def is_quoted(text: str) -> bool:
    return bool(re.fullmatch(_QUOTED, text))


def write(value: Any) -> str:
    """Return the text that `read` turns back into this value."""
    if isinstance(value, bool):
        return json.dumps(value)
    if not isinstance(value, str):
        return f"{Decimal(str(value)):f}"
    is_plain = value.isprintable() and re.fullmatch(r'[^\s",]([^,]*[^\s,])?', value)
    return value if is_plain and read(value) == value else quote(value)


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
