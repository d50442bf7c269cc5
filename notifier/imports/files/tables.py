"""The one reader behind every import: CSV or JSON, as spreadsheets and scripts save them."""

import io
import re
from collections.abc import Iterator
from typing import IO

from notifier.imports.files import encodings, objects, separated
from notifier.imports.files.lines import Lines
from notifier.imports.files.rows import Columns, Refuse, Refused, Row, Unreadable

_COMMENTS = r"(?:\s*+(?:#|//|```).*\n)*+\s*+"
_ARRAY = re.compile(r"\s*(\[\s*[{\]]|\{\s*\n)")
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
        self._encoding = encodings.detect(file, encoding)
        self._refused_any = False
        # What was assumed about the file, in sentences for whoever sent it.
        self.notes: list[str] = []
        if not encoding and not self._encoding.startswith("utf"):
            self.notes.append(f"The file is not UTF-8, and was read as {self._encoding}.")

    def __iter__(self) -> Iterator[Row]:
        self._file.seek(0)
        codec = "utf-8-sig" if self._encoding == "utf-8" else self._encoding
        text = io.TextIOWrapper(self._file, codec, encodings.MARK_ERRORS)
        required, number = self._columns.required, 0
        try:
            for number, cells in self._read(text):
                for name in required:
                    if name not in cells:
                        self._refuse(Refused(number, name, "Is missing."))
                        break
                else:
                    yield number, cells
        except UnicodeError:
            raise Unreadable(f"The file is not in {self._encoding}.") from None
        finally:
            # The wrapper would close the caller's file.
            if not self._file.closed:
                text.detach()
        if not number and not self._refused_any:
            raise Unreadable("The file has no rows of data.", "no_rows")

    def _read(self, text: IO[str]) -> Iterator[Row]:
        start = text.read(8192)
        text.seek(0)
        if _ARRAY.match(start):
            return objects.read_array(text, self._columns, self._refuse_row)
        if _JSON_LINES.match(start):
            return objects.read_lines(Lines(text), self._columns, self._refuse_row)
        return separated.read(Lines(text), self._columns, self._refuse_row, self.notes)

    def _refuse_row(self, refused: Refused) -> None:
        self._refused_any = True
        self._refuse(refused)
