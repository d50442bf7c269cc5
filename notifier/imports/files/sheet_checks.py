"""Refuses a sheet whose values are not what its author sees."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from notifier.imports.files import separated
from notifier.imports.files.lines import Lines
from notifier.imports.files.notes import name_rows
from notifier.imports.files.rows import MAX_ROW_CHARACTERS, Columns, Unreadable
from notifier.imports.files.sheet_markup import Finding, Hidden, Merged, Valueless, cell_name

# No spreadsheet has more.
_MAX_ROWS = 1 << 20
_NO_RESULT = "is a formula with no saved result. Open the workbook in a spreadsheet, and save it."
_MERGED = "is merged with the one below. Unmerge them, and give each row its own value."


def check(sheet: Path, findings: Iterator[Finding], columns: Columns, notes: list[str]) -> None:
    """Check the findings that lie in the table. `sheet` is the sheet as CSV."""
    if (first := next(findings, None)) is None:
        return
    header, read = _header(sheet, columns)
    hidden, merged = set[int](), defaultdict[int, list[int]](list)
    for finding in chain([first], findings):
        match finding:
            case Hidden(rows):
                hidden.update(range(rows.start, min(rows.stop, _MAX_ROWS + 1)))
            case Merged(row, column) if column in read:
                merged[row].append(column)
            case Valueless(row, column, error) if row == header or (
                row > header and column in read
            ):
                if not error:
                    raise _bad_cell(row, column, _NO_RESULT)
                if error not in separated.EMPTY:
                    raise _bad_cell(row, column, f"holds {error}. Mend it, or empty it.")
    unseen = []
    with sheet.open(encoding="utf-8") as text:
        for row, cells in islice(enumerate(_records(text), 1), header, None):
            for column in merged.get(row, ()):
                if any(cells[column - 1 : column]):
                    raise _bad_cell(row, column, _MERGED)
            if row in hidden and any(cells):
                unseen.append(row)
    if unseen:
        found = f"{name_rows(unseen, len(unseen))}: Hidden or filtered out"
        if not columns.reads_hidden_rows:
            advice = "Show every row, or copy those that you mean to a new workbook."
            raise Unreadable(f"{found}. {advice}")
        notes.append(f"{found}, and read like the others.")


def _header(sheet: Path, columns: Columns) -> tuple[int, set[int]]:
    """Return the header's row, and the columns that are read."""
    with sheet.open(encoding="utf-8") as text:
        line = separated.find_header(Lines(text), columns).line
        text.seek(0)
        # A title above it may take several lines.
        row = sum(1 for _ in _records(islice(text, line))) + 1
        headings = next(_records(text))
    names = headings if columns.keep_others else columns.recognise(headings)
    return row, {column for column, name in enumerate(names, 1) if name}


def _records(lines: Iterable[str]) -> Iterator[list[str]]:
    try:
        yield from csv.reader(lines)
    except csv.Error:
        raise Unreadable(f"A cell may hold {MAX_ROW_CHARACTERS:,} characters.") from None


def _bad_cell(row: int, column: int, fault: str) -> Unreadable:
    return Unreadable(f"Cell {cell_name(row, column)} {fault}")
