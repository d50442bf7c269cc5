"""Refuses what JSON parsers and text files allow, and PostgreSQL does not."""

import math
import re
from typing import Any

from notifier.errors import Invalid

MAX_DEPTH = 16

UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def mended(text: str) -> str:
    """The text as a message or a report may quote it."""
    return UNSTORABLE.sub("\ufffd", text)


def check_storable(value: Any, path: str = "", depth: int = 0) -> None:
    """Raises Invalid, naming the field."""
    if isinstance(value, str):
        if UNSTORABLE.search(value):
            raise Invalid(path, "Must not contain a NUL character or half a surrogate pair.")
    elif isinstance(value, float) and not math.isfinite(value):
        raise Invalid(path, "Must be a finite number.")
    elif isinstance(value, dict | list) and depth == MAX_DEPTH:
        raise Invalid(path, f"JSON may nest {MAX_DEPTH} levels deep.")
    elif isinstance(value, dict):
        for key, item in value.items():
            inner = f"{path}.{mended(key)}" if path else mended(key)
            check_storable(key, inner)
            check_storable(item, inner, depth + 1)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            check_storable(item, f"{path}[{index}]", depth + 1)
