"""Reads JSON objects: one on each line, or in an array of any length."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import IO, Any

from notifier.errors import Invalid
from notifier.imports.files.lines import Lines
from notifier.imports.files.rows import (
    MAX_ROW_CHARACTERS,
    Columns,
    Refuse,
    Refused,
    RefusedCells,
    Row,
    Unreadable,
)
from notifier.validation.storable import check_storable

_COMMENTS = ("#", "//", "```")
_BETWEEN_OBJECTS = re.compile(r"(?:[\s,\[\]\ufeff]++|(?:#|//|```).*)*+")
# Python writes an empty number as NaN. orjson refuses that, and rounds integers beyond 64 bits.
_decoder = json.JSONDecoder(parse_constant=lambda name: None if name == "NaN" else float(name))

Parsed = Iterator[tuple[int, Any, str]]


def read_lines(lines: Lines, columns: Columns, refuse: Refuse) -> Iterator[Row]:
    return _rows(_parse_lines(lines, refuse), columns, refuse)


def read_array(text: IO[str], columns: Columns, refuse: Refuse) -> Iterator[Row]:
    """Read an array's objects, numbered from 1.

    They may also just follow each other, as `jq` prints them.
    """
    return _rows(_parse_array(text), columns, refuse)


def _parse_lines(lines: Lines, refuse: Refuse) -> Parsed:
    for number, line in enumerate(lines, 1):
        source = line.strip().removesuffix(",")
        if not source or source.startswith(_COMMENTS):
            continue
        try:
            yield number, _decoder.decode(source), source
        except (ValueError, RecursionError) as error:
            refuse(Refused.build(number, "", _describe(error, len(line)), source))


def _parse_array(text: IO[str]) -> Parsed:
    buffer, start, number = "", 0, 1
    while True:
        if len(buffer) - start < MAX_ROW_CHARACTERS:
            buffer, start = buffer[start:] + text.read(2 * MAX_ROW_CHARACTERS), 0
        if start == len(buffer):
            return
        if (gap := _BETWEEN_OBJECTS.match(buffer, start)) and gap[0]:
            start = gap.end()
            continue
        try:
            item, end = _decoder.raw_decode(buffer, start)
        except (ValueError, RecursionError) as error:
            # Unlike a line, a broken object has no end to go on from.
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "too deep or too long"
            raise Unreadable(f"Object {number:,} is not JSON: {cause}.") from None
        yield number, item, buffer[start:end]
        start, number = end, number + 1


def _describe(error: Exception, length: int) -> str:
    if length > MAX_ROW_CHARACTERS:
        return f"A row may hold {MAX_ROW_CHARACTERS:,} characters."
    if isinstance(error, json.JSONDecodeError):
        return f"Is not JSON: {error.msg.removesuffix(' at')}, at column {error.colno}."
    return "Nests too deeply, or holds a number with thousands of digits."


def _rows(parsed: Parsed, columns: Columns, refuse: Refuse) -> Iterator[Row]:
    name_keys = lru_cache(maxsize=256)(partial(_name_keys, columns))
    for number, item, source in parsed:
        row: dict[str, Any] = {}
        try:
            if not isinstance(item, dict):
                raise Invalid("", "Must be a JSON object.")
            for name, value in zip(name_keys(tuple(item)), item.values(), strict=True):
                cell = value.strip() if isinstance(value, str) else value
                if name and cell is not None and cell != "":
                    row[name] = cell
            check_storable(item)
        except Invalid as error:
            refuse(Refused.build(number, error.field or "", error.detail, source))
            row = RefusedCells(row)
        yield number, row


def _name_keys(columns: Columns, keys: tuple[str, ...]) -> list[str | None]:
    names = columns.recognise(list(keys))
    for name in filter(None, names):
        if names.count(name) > 1:
            raise Invalid(name, "Is given twice, in two spellings.")
    return [n or k for n, k in zip(names, keys, strict=True)] if columns.keep_others else names
