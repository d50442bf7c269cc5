"""Refuses what JSON parsers and text files allow, and PostgreSQL does not."""

import math
import re
from typing import Any

import orjson

from notifier.errors import Invalid

MAX_DEPTH = 16

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_HARMLESS = {int, bool, type(None)}


def make_storable(text: str) -> str:
    """Replace unstorable characters, so that a message or a report may quote the text."""
    return UNSTORABLE.sub("\ufffd", text)


def is_storable(text: str) -> bool:
    return "\0" not in text if text.isascii() else not UNSTORABLE.search(text)


def check_storable(value: Any, path: str = "") -> None:
    """Raise Invalid, naming the field, if a value holds anything that PostgreSQL cannot store."""
    if _is_suspect(value) and (fault := _find_fault(value, 0)):
        steps, detail = fault
        raise Invalid(path + steps if path else steps.removeprefix("."), detail)


def _is_suspect(value: Any) -> bool:
    """Return whether a value may be unstorable.

    This takes a twentieth of the time of a full walk.
    """
    try:
        # orjson refuses half a surrogate pair, and writes infinity as null.
        text = orjson.dumps(value)
    except TypeError:
        return True
    if b"null" in text or b"\\u0000" in text:
        return True
    return text.count(b"[") + text.count(b"{") > MAX_DEPTH and _is_too_deep(value)


def _is_too_deep(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            item.values() if isinstance(item, dict) else item
            for items in level
            for item in items
            if isinstance(item, (dict, list))
        ]
    return bool(level)


def _find_fault(value: Any, depth: int) -> tuple[str, str] | None:
    """Return the path to the first fault, and what it is."""
    if isinstance(value, str):
        if not is_storable(value):
            return "", "Must not contain a NUL character or half a surrogate pair."
    elif isinstance(value, float) and not math.isfinite(value):
        return "", "Must be a finite number."
    elif isinstance(value, dict | list) and depth == MAX_DEPTH:
        return "", f"JSON may nest {MAX_DEPTH} levels deep."
    elif isinstance(value, dict):
        for key, item in value.items():
            if fault := _find_fault(key, depth) or _find_fault(item, depth + 1):
                return f".{make_storable(key)}{fault[0]}", fault[1]
    elif isinstance(value, list):
        for index, item in enumerate(value):
            if type(item) not in _HARMLESS and (fault := _find_fault(item, depth + 1)):
                return f"[{index}]{fault[0]}", fault[1]
    return None
