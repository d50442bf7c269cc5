"""Reads CSV, whatever its separator, below whatever stands above its header."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from notifier.imports.files.encodings import UNDECODABLE
from notifier.imports.files.lines import Lines
from notifier.imports.files.rows import (
    MAX_ROW_CHARACTERS,
    Columns,
    Refuse,
    Refused,
    Row,
    Unreadable,
)
from notifier.validation.storable import is_storable

HEADER_WITHIN_LINES = 50
_SEPARATORS = ",;\t|"
_MAX_LINES_IN_A_ROW = 200
# How spreadsheets and databases write an empty cell.
_EMPTY = frozenset({"", "NULL", "\\N", "#N/A"})
_FOOTER = re.compile(r"(?i)((grand |sub)?totals?|sum)(:.*)?|\(\d+ rows?( affected)?\)")
_RULE = re.compile(r"```\w*|[-=+|:,;\s]+")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')


class _BadRow(Exception):
    pass


class _Header(NamedTuple):
    known: int
    line: int
    separator: str


def read(lines: Lines, columns: Columns, refuse: Refuse, notes: list[str]) -> Iterator[Row]:
    header = _find_header(lines, columns)
    lines.skip(header.line)
    splitter = _Splitter(lines, header.separator)
    try:
        headings = splitter.cells(next(lines))
    except _BadRow as error:
        raise Unreadable(f"The header cannot be read. {error}") from None
    if not set(columns.required) <= set(columns.recognise(headings)):
        raise Unreadable("The header is quoted as one cell. Save each column in a cell of its own.")
    names = _name_columns(headings, columns, notes)
    for number, line in enumerate(lines, header.line + 2):
        try:
            cells = splitter.cells(line)
            if not any(cells) or cells == headings or _is_rule(line):
                continue
            _check_shape(cells, len(names), lines)
        except _BadRow as error:
            refuse(Refused.of(number, "", str(error), line.strip()))
            continue
        row = {n: cell for n, cell in zip(names, cells, strict=False) if n and cell not in _EMPTY}
        if is_storable("".join(row.values())):
            yield number, row
        else:
            refuse(_unstorable(number, row))


class _Splitter:
    """Splits a row into trimmed cells. A stray quote costs its own row, never those below."""

    def __init__(self, lines: Lines, separator: str) -> None:
        self._lines = lines
        self._separator = separator
        self._dialect = csv.reader(
            [], delimiter=separator, strict=True, skipinitialspace=True
        ).dialect
        end = re.escape(separator)
        self._quoted = re.compile(rf' *"((?:[^"]|"")*+)" *(?={end}|\n?\Z)')
        self._open = re.compile(r' *"(?:[^"]|"")*+\Z')
        self._bare = re.compile(rf"[^{end}\n]*")

    def cells(self, line: str) -> list[str]:
        if len(line) > MAX_ROW_CHARACTERS:
            raise _BadRow(f"A row may hold {MAX_ROW_CHARACTERS:,} characters.")
        if '"' not in line:
            return list(map(str.strip, line.split(self._separator)))
        try:
            cells = next(csv.reader([line], self._dialect))
        except csv.Error:
            cells = self._untidy_cells(line)
        return [m[1] if (m := _TEXT_FORMULA.fullmatch(c)) else c for c in map(str.strip, cells)]

    def _untidy_cells(self, text: str) -> list[str]:
        cells: list[str] = []
        position = borrowed = 0
        while True:
            if self._open.match(text, position):
                text, borrowed = self._extend(text, borrowed)
                continue
            if cell := self._quoted.match(text, position):
                cells.append(cell[1].replace('""', '"'))
            else:
                cell = self._bare.match(text, position)
                assert cell
                if cell[0].lstrip().startswith('"') and cell[0].count('"') % 2:
                    raise _BadRow("A quote is not closed. Inside quotes, write a quote twice.")
                cells.append(cell[0])
            position = cell.end() + 1
            if text[cell.end() : position] != self._separator:
                self._lines.skip(borrowed)
                return cells

    def _extend(self, text: str, borrowed: int) -> tuple[str, int]:
        """The text, up to the next line that might close its quote."""
        while borrowed < _MAX_LINES_IN_A_ROW and len(text) < MAX_ROW_CHARACTERS:
            line = self._lines.peek(borrowed)
            text, borrowed = text + line, borrowed + 1
            if '"' in line:
                return text, borrowed
        raise _BadRow("A quote is not closed.")


def _find_header(lines: Lines, columns: Columns) -> _Header:
    """The line, near the top, that names the most known columns."""
    declared = re.fullmatch(r'(?i)"?sep=(.)"?[,; ]*\n?', lines.peek(0))
    separators = (declared[1].strip('"') if declared else "") + _SEPARATORS
    best, nearest = None, list[str | None]()
    for index in range(HEADER_WITHIN_LINES):
        for separator in separators:
            names = columns.recognise(lines.peek(index).split(separator, 2000))
            known = len(set(names) - {None})
            if any(name not in names for name in columns.required):
                nearest = max(nearest, [name for name in names if name], key=len)
            elif _splits_cleanly(lines.peek(index), separator, names) and (
                best is None or known > best.known
            ):
                best = _Header(known, index, separator)
    if best:
        return best
    top = (lines.peek(index).strip() for index in range(HEADER_WITHIN_LINES))
    if not (first := next(filter(None, top), "")):
        raise Unreadable("The file is empty.", "no_rows")
    missing = " and ".join(name for name in columns.required if name not in nearest)
    raise Unreadable(
        f"No header row names {missing or ' and '.join(columns.required)}. "
        f"Add one, or rename the column. The file starts with: {first[:100]}",
        "missing_column",
    )


def _splits_cleanly(line: str, separator: str, names: list[str | None]) -> bool:
    # Headings are compared without punctuation, so `userId;` would pass for one with a comma.
    others = set(_SEPARATORS) - {separator}
    pairs = zip(names, line.rstrip().split(separator), strict=False)
    return all(others.isdisjoint(heading.strip()) for name, heading in pairs if name)


def _name_columns(headings: list[str], columns: Columns, notes: list[str]) -> list[str | None]:
    names = columns.recognise(headings)
    for index, heading in enumerate(headings):
        if not names[index] and columns.keep_others:
            if not is_storable(heading):
                raise Unreadable(f"The heading of column {index + 1} is not readable text.")
            names[index] = _variable_name(heading) or None
            if names[index] and names[index] != heading:
                notes.append(f"The column “{heading}” was read as {names[index]}.")
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise Unreadable(f"{count} columns are called {name}. Keep one.", "duplicate_column")
    # Cells beyond the last heading mean that a row has slipped.
    width = max(index for index, heading in enumerate(headings) if heading) + 1
    return names[:width]


def _variable_name(heading: str) -> str:
    """`First Name` and `FIRST_NAME` become `first_name`. `firstName` is a name already."""
    if heading.isidentifier() and not heading[0].isupper():
        return heading
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()
    return re.sub(r"[\s!-/:-@\[-`{-~]+", "_", words).strip("_")


def _is_rule(line: str) -> bool:
    return ("---" in line or "```" in line) and bool(_RULE.fullmatch(line.strip()))


def _check_shape(cells: list[str], width: int, lines: Lines) -> None:
    if len(cells) > width and any(cells[width:]):
        raise _BadRow(
            f"This row has {len(cells)} cells and the header has {width}. "
            "Put quotes around a value that holds the separator."
        )
    if len(cells) == 1 < width and re.search(r"[\s,;|]|^#", cells[0]):
        raise _BadRow(f"This row has 1 cell and the header has {width}. Check its separators.")
    if _FOOTER.fullmatch(next(filter(None, cells))) and not lines.peek(0).strip(" \n,;\t|"):
        raise _BadRow("This looks like a row of totals.")


def _unstorable(number: int, row: dict[str, str]) -> Refused:
    name, cell = next(item for item in row.items() if not is_storable(item[1]))
    if UNDECODABLE in cell:
        return Refused.of(
            number, name, "Is not in the same encoding as the rest of the file.", cell
        )
    return Refused.of(number, name, "Must not contain a NUL character.", cell)
