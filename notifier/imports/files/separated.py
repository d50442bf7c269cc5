"""Reads CSV, whatever its separator, below whatever stands above its header."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from notifier.imports.files.cells import marked
from notifier.imports.files.lines import Lines
from notifier.imports.files.rows import (
    MAX_ROW_CHARACTERS,
    Columns,
    Refuse,
    Refused,
    RefusedCells,
    Row,
    Unreadable,
    variable_name,
)
from notifier.validation.storable import is_storable

HEADER_WITHIN_LINES = 50
_SEPARATORS = ",;\t|"
# How spreadsheets and databases write an empty cell.
EMPTY = frozenset({"", "NULL", "\\N", "#N/A"})
_FOOTER = re.compile(r"(?i)((grand |sub)?totals?|sum)(:.*)?|\(\d+ rows?( affected)?\)")
_CONTROL = re.compile(r"[\x00-\x08]")
_RULE = re.compile(r"```\w*|[-=+|:,;\s]+")
# Spreadsheets save with these where the comma marks decimals.
_DECIMAL_COMMA_SEPARATORS = ";\t"
_THREE_DECIMALS = re.compile(r"\.\d{3}\b")

_MAX_LINES_IN_A_ROW = 200
_TEXT_FORMULA = re.compile(r'="([^"]*)"')
csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))


class BadRow(Exception):
    pass


class Records:
    def __init__(self, lines: Lines, separator: str) -> None:
        self._lines = lines
        self._separator = separator
        self._reader = csv.reader(
            iter(self._next_line, None), delimiter=separator, strict=True, skipinitialspace=True
        )
        # Of the row that is being read: its first line, and how much has been given to the reader.
        self._first, self._given, self._size = "", 0, 0
        end = re.escape(separator)
        self._quoted_cell = re.compile(rf'(?<![^{end}]) *+("(?:[^"]|"")*+")([^{end}\n]*+)')

    def cells(self, line: str) -> list[str]:
        """Return the trimmed cells of the row that starts with this line."""
        if len(line) > MAX_ROW_CHARACTERS:
            raise BadRow(f"A row may hold {MAX_ROW_CHARACTERS:,} characters.")
        if '"' not in line:
            # Most lines have nothing to parse, and this is quicker.
            return list(map(str.strip, line.split(self._separator)))
        try:
            cells = self._parse(line)
        except csv.Error:
            try:
                cells = self._parse(self._quoted_cell.sub(_requote, line))
            except csv.Error:
                raise BadRow("A quote is not closed. Inside quotes, write a quote twice.") from None
        if self._given > 1:
            self._lines.skip(self._given - 1)
        if '="' not in line:
            return cells
        # A number that a spreadsheet holds as text may have been typed in any country.
        return [
            marked(m[1], has_decimal_comma=True) if (m := _TEXT_FORMULA.fullmatch(cell)) else cell
            for cell in cells
        ]

    def _parse(self, line: str) -> list[str]:
        self._first, self._given, self._size = line, 0, 0
        return list(map(str.strip, next(self._reader)))

    def _next_line(self) -> str:
        """Feed the csv reader.

        It asks for more while a quote is open, and those lines are only peeked at.
        """
        line = self._lines.peek(self._given - 1) if self._given else self._first
        self._given += 1
        self._size += len(line)
        if not line or self._given > _MAX_LINES_IN_A_ROW or self._size > MAX_ROW_CHARACTERS:
            raise csv.Error
        return line


class Header(NamedTuple):
    # How many known columns it names, and whether it needs none to stand in for another.
    merit: tuple[int, bool]
    line: int
    separator: str


def read(lines: Lines, columns: Columns, refuse: Refuse, notes: list[str]) -> Iterator[Row]:
    header = find_header(lines, columns)
    lines.skip(header.line)
    records = Records(lines, header.separator)
    try:
        headings = records.cells(next(lines))
    except BadRow as error:
        raise Unreadable(f"The header cannot be read. {error}") from None
    if columns.missing(columns.recognise(headings)):
        raise Unreadable("The header is quoted as one cell. Save each column in a cell of its own.")
    names = _name_columns(headings, columns, notes)
    has_decimal_comma = header.separator in _DECIMAL_COMMA_SEPARATORS
    for number, line in enumerate(lines, header.line + 2):
        try:
            cells = records.cells(line)
            if not any(cells) or cells == headings or _is_rule(line):
                continue
            _check_shape(cells, len(names), lines)
        except BadRow as error:
            refuse(Refused.build(number, "", str(error), line.strip()))
            continue
        row = {n: cell for n, cell in zip(names, cells, strict=False) if n and cell not in EMPTY}
        text = " ".join(row.values())
        if not is_storable(text):
            refuse(_unstorable(number, row, line.strip()))
            row = RefusedCells(row)
        # Looking at the whole row first spares most rows a look at each cell.
        elif (
            "#" in text
            or "E+" in text
            or "e+" in text
            or (has_decimal_comma and _THREE_DECIMALS.search(text))
        ):
            row = {n: marked(cell, has_decimal_comma=has_decimal_comma) for n, cell in row.items()}
        yield number, row


def find_header(lines: Lines, columns: Columns) -> Header:
    """Return the line, near the top, that names the most known columns."""
    declared = re.fullmatch(r'(?i)"?sep=(.)"?[,; ]*\n?', lines.peek(0))
    separators = (declared[1].strip('"') if declared else "") + _SEPARATORS
    best, nearest = None, list[str | None]()
    for index in range(HEADER_WITHIN_LINES):
        for separator in separators:
            names = columns.recognise(lines.peek(index).split(separator, 2000))
            merit = len(set(names) - {None}), columns.required[0] in names
            if columns.missing(names):
                nearest = max(nearest, [name for name in names if name], key=len)
            elif _splits_cleanly(lines.peek(index), separator, names) and (
                best is None or merit > best.merit
            ):
                best = Header(merit, index, separator)
    if best:
        return best
    top = (lines.peek(index).strip() for index in range(HEADER_WITHIN_LINES))
    if not (first := next(filter(None, top), "")):
        raise Unreadable("The file is empty.", "no_rows")
    if _CONTROL.search(first):
        raise Unreadable("This file is not text. Send CSV, JSON Lines, .xlsx or .ods.")
    missing = " and ".join(map(columns.heading, columns.missing(nearest) or columns.required))
    raise Unreadable(
        f"No header row names {' or '.join([missing, *columns.instead])}. "
        f"{columns.advice} The file starts with: {first[:100]}",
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
            names[index] = variable_name(heading) or None
            if names[index] and names[index] != heading:
                notes.append(f"The column “{heading}” was read as {names[index]}.")
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise Unreadable(f"{count} columns are called {name}. Keep one.", "duplicate_column")
    # Cells beyond the last heading mean that a row has slipped.
    width = max(index for index, heading in enumerate(headings) if heading) + 1
    return names[:width]


def _is_rule(line: str) -> bool:
    return ("---" in line or "```" in line) and bool(_RULE.fullmatch(line.strip()))


def _check_shape(cells: list[str], width: int, lines: Lines) -> None:
    if len(cells) > width and any(cells[width:]):
        raise BadRow(
            f"This row has {len(cells)} cells and the header has {width}. "
            "Put quotes around a value that holds the separator."
        )
    if len(cells) == 1 < width and re.search(r"[\s,;|]|^#", cells[0]):
        raise BadRow(f"This row has 1 cell and the header has {width}. Check its separators.")
    if _FOOTER.fullmatch(next(filter(None, cells))) and not lines.peek(0).strip(" \n,;\t|"):
        raise BadRow("This looks like a row of totals.")


def _unstorable(number: int, row: dict[str, str], line: str) -> Refused:
    """Refuse a row that cannot be stored.

    It quotes the whole line, as the cell would not say whose it is.
    """
    name, cell = next(item for item in row.items() if not is_storable(item[1]))
    if "\0" not in cell:
        return Refused.build(
            number, name, "Is not in the same encoding as the rest of the file.", line
        )
    return Refused.build(number, name, "Must not contain a NUL character.", line)


def _requote(cell: re.Match[str]) -> str:
    """Rewrite `"a" ` and `"Bob" Smith`, which people type, as the csv module wants them."""
    quoted, rest = cell.groups()
    if not rest.strip():
        return quoted
    return cell[0] if rest.count('"') % 2 else '"' + (quoted + rest).replace('"', '""') + '"'
