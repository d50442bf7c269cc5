"""Refuses what JSON parsers and text files allow, and PostgreSQL does not."""

import math
import re
from typing import Any

import orjson

from notifier.errors import Invalid

MAX_DEPTH = 16

UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def mended(text: str) -> str:
    """The text as a message or a report may quote it."""
    return UNSTORABLE.sub("\ufffd", text)


def is_storable(text: str) -> bool:
    return "\0" not in text if text.isascii() else not UNSTORABLE.search(text)


def check_storable(value: Any, path: str = "") -> None:
    """Raises Invalid, naming the field."""
    if _is_suspect(value):
        _find_fault(value, path, 0)


def _is_suspect(value: Any) -> bool:
    """Clears most values in a twentieth of the time that walking through them takes."""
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


def _find_fault(value: Any, path: str, depth: int) -> None:
    if isinstance(value, str):
        if not is_storable(value):
            raise Invalid(path, "Must not contain a NUL character or half a surrogate pair.")
    elif isinstance(value, float) and not math.isfinite(value):
        raise Invalid(path, "Must be a finite number.")
    elif isinstance(value, dict | list) and depth == MAX_DEPTH:
        raise Invalid(path, f"JSON may nest {MAX_DEPTH} levels deep.")
    elif isinstance(value, dict):
        for key, item in value.items():
            inner = f"{path}.{mended(key)}" if path else mended(key)
            _find_fault(key, inner, depth)
            _find_fault(item, inner, depth + 1)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            _find_fault(item, f"{path}[{index}]", depth + 1)
