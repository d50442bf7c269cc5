"""Reads CSV and JSON Lines as numbered rows."""

import codecs
import csv
import json
from collections.abc import Iterator
from typing import IO, Any

from notifier.errors import Refusal

Row = tuple[int, dict[str, Any]]


def read(file: IO[bytes]) -> Iterator[Row]:
    file.seek(0)
    is_json = file.read(1024).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")
    file.seek(0)
    lines = codecs.iterdecode(file, "utf-8-sig")
    try:
        if is_json:
            yield from (
                (n, dict(json.loads(line))) for n, line in enumerate(lines, 1) if line.strip()
            )
        else:
            for number, row in enumerate(csv.DictReader(lines), 2):
                yield number, {name: cell.strip() for name, cell in row.items() if name and cell}
    except (ValueError, TypeError, csv.Error) as error:
        raise Refusal("unreadable_file", f"The file cannot be read: {error}") from None
