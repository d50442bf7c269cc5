"""The one reader behind every import: CSV, JSON or a workbook, as people and scripts save them."""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import IO

import chardet

from notifier.imports.files import objects, separated, workbooks
from notifier.imports.files.lines import Lines
from notifier.imports.files.notes import Notes
from notifier.imports.files.rows import (
    SAVE_AS,
    Columns,
    Refuse,
    Refused,
    RefusedCells,
    Row,
    Unreadable,
)

# Each one more makes a short file likelier to be taken for the wrong one.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030"),
    "mac-roman",
)
_NOT_A_TABLE = {
    rb"\xd0\xcf\x11\xe0": f"an Excel workbook (.xls), or one with a password. {SAVE_AS}",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed. Unpack it first",
    rb"%PDF-": "a PDF. Export the table as CSV",
    rb"PAR1\x15": "a Parquet file. Export it as CSV",
    rb"SQLite format 3": "an SQLite database. Export the table as CSV",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image. Export the table as CSV",
    rb"\{\\rtf": "rich text (.rtf). Save it as plain text",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": f"HTML or XML. {SAVE_AS}",
}
_COMMENTS = r"(?:\s*+(?:#|//|```).*\n)*+\s*+"
_ARRAY = re.compile(_COMMENTS + r"(\[\s*[{\]]|\{\s*\n)")
_JSON_LINES = re.compile(_COMMENTS + r"\{\s*[\"'}]")


class Table:
    """A seekable file's rows, in constant memory.

    A row that cannot be read, or lacks a required cell, goes to `refuse`. A file that cannot be
    read, or has no rows, raises Unreadable.
    """

    def __init__(
        self, file: IO[bytes], columns: Columns, refuse: Refuse, *, encoding: str = ""
    ) -> None:
        self._file = file
        self._columns = columns
        self._refuse = refuse
        self._refused_any = False
        self._notes = Notes()
        self.note = self._notes.add
        file.seek(0)
        start = file.read(4096)
        for signature, what in _NOT_A_TABLE.items():
            if re.match(signature, start):
                raise Unreadable(f"This file is {what}.")
        self._is_workbook = start.startswith(workbooks.SIGNATURE)
        self._encoding = "utf-8" if self._is_workbook else encoding or _detect_encoding(file)
        if not encoding and not self._encoding.startswith("utf"):
            self._notes.about_file.append(
                f"The file is not UTF-8, and was read as {self._encoding}."
            )

    @property
    def notes(self) -> list[str]:
        return self._notes.sentences()

    def __iter__(self) -> Iterator[Row]:
        return self._rows(with_refused=False)

    def to_load(self) -> Iterator[Row]:
        """Yield the rows, and among them RefusedCells if the file may hold opt-outs."""
        return self._rows(with_refused=self._columns.has_opt_outs)

    def _rows(self, *, with_refused: bool) -> Iterator[Row]:
        self._file.seek(0)
        columns, number = self._columns, 0
        if self._is_workbook:
            rows = workbooks.read(self._file, columns, self._refuse_row, self._notes.about_file)
        else:
            rows = self._read_text()
        for number, cells in rows:
            if columns.id_column:
                columns.share_id(cells)
            for name in columns.required:
                if name not in cells and type(cells) is dict and name in columns.missing(cells):
                    self._refuse(Refused.build(number, columns.heading(name), "Is missing."))
                    cells = RefusedCells(cells)
            if with_refused or type(cells) is dict:
                yield number, cells
        if not number and not self._refused_any:
            raise Unreadable("The file has no rows of data.", "no_rows")

    def _read_text(self) -> Iterator[Row]:
        text = _as_text(self._file, self._encoding)
        try:
            start = text.read(8192).lstrip("\ufeff")
            text.seek(0)
            if _ARRAY.match(start):
                yield from objects.read_array(text, self._columns, self._refuse_row)
            elif _JSON_LINES.match(start):
                yield from objects.read_lines(Lines(text), self._columns, self._refuse_row)
            else:
                notes = self._notes.about_file
                yield from separated.read(Lines(text), self._columns, self._refuse_row, notes)
        except UnicodeError:
            raise Unreadable(f"The file is not in {self._encoding}.") from None
        finally:
            # The wrapper would close the caller's file.
            if not self._file.closed:
                text.detach()

    def _refuse_row(self, refused: Refused) -> None:
        self._refused_any = True
        self._refuse(refused)


def _detect_encoding(file: IO[bytes]) -> str:
    file.seek(0)
    # Plain ASCII says nothing, and the first accent may come after gigabytes of it.
    blocks = iter(partial(file.read, 4096), b"")
    telling = chain(islice(blocks, 1), (block for block in blocks if not block.isascii()))
    lines = b"".join(islice(telling, 48)).splitlines(keepends=True)
    # A NUL is all that tells UTF-16 without a byte-order mark from ASCII.
    sample = b"".join(line for line in lines if not line.isascii() or b"\0" in line)
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    encoding = found["encoding"]
    return encoding if encoding and encoding != "ascii" else "utf-8"


def _as_text(file: IO[bytes], encoding: str) -> io.TextIOWrapper:
    """Decode a file.

    Bytes that do not fit the encoding become unstorable, so only their row is refused.
    """
    try:
        return io.TextIOWrapper(file, encoding, "surrogateescape")
    except (LookupError, ValueError):
        raise Unreadable(f"No encoding is called {encoding[:40]}. Try cp1252 or utf-8.") from None
