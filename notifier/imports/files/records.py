"""Runs the csv module over a text's lines, so that a stray quote costs only its own row."""

import csv
import re

from notifier.imports.files.lines import Lines
from notifier.imports.files.rows import MAX_ROW_CHARACTERS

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
        return [m[1] if (m := _TEXT_FORMULA.fullmatch(cell)) else cell for cell in cells]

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


def _requote(cell: re.Match[str]) -> str:
    """Rewrite `"a" ` and `"Bob" Smith`, which people type, as the csv module wants them."""
    quoted, rest = cell.groups()
    if not rest.strip():
        return quoted
    return cell[0] if rest.count('"') % 2 else '"' + (quoted + rest).replace('"', '""') + '"'
