"""A text's lines, of bounded length, with a way to look ahead."""

from collections import deque
from typing import IO, Self

from notifier.imports.files.rows import MAX_ROW_CHARACTERS


class Lines:
    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._ahead: deque[str] = deque()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        """Return the next line with its end.

        One above MAX_ROW_CHARACTERS is cut just beyond that.
        """
        line = self._ahead.popleft() if self._ahead else self._read()
        if not line:
            raise StopIteration
        return line

    def peek(self, index: int) -> str:
        """Return the line `index` lines after the next, or "" beyond the end."""
        while len(self._ahead) <= index:
            if not (line := self._read()):
                return ""
            self._ahead.append(line)
        return self._ahead[index]

    def skip(self, count: int) -> None:
        for _ in range(count):
            next(self)

    def _read(self) -> str:
        line = rest = self._text.readline(MAX_ROW_CHARACTERS + 1)
        while len(rest) > MAX_ROW_CHARACTERS and not rest.endswith("\n"):
            rest = self._text.readline(MAX_ROW_CHARACTERS + 1)
        # Files that were joined have byte-order marks inside, and DOS ends a file with Ctrl-Z.
        return line and (line.lstrip("\ufeff\x1a") or "\n")
