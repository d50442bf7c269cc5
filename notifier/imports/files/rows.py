"""What the readers take and give."""

import re
import unicodedata
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from notifier.errors import Refusal
from notifier.validation import storable

# The row's number as a spreadsheet or an editor shows it, and its cells that are not empty.
Row = tuple[int, dict[str, Any]]

MAX_ROW_CHARACTERS = 1_000_000
SAVE_AS = "Save it as “CSV UTF-8”"
_QUOTED_CHARACTERS = 200


class Refused(NamedTuple):
    row: int
    field: str
    error: str
    value: str = ""

    @classmethod
    def of(cls, row: int, field: str, error: str, value: object = None) -> "Refused":
        """With the field and the value made safe to store and to show."""
        field, quoted = (
            storable.mended(str(text)[:_QUOTED_CHARACTERS])
            for text in (field, "" if value is None else value)
        )
        return cls(row, field, storable.mended(error), quoted)


Refuse = Callable[[Refused], object]


class Unreadable(Refusal):
    """A fault of the whole file."""

    def __init__(self, detail: str, code: str = "unreadable_file") -> None:
        super().__init__(code, storable.mended(detail))


@dataclass(frozen=True)
class Columns:
    """The columns that an import knows. Letter case, spaces and punctuation do not matter."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    # Other headings for them. One counts only where the column's own name is absent.
    aliases: Mapping[str, str] = field(default_factory=dict)
    keep_others: bool = False
    # Columns of which any one will do in place of the first that is required.
    instead: tuple[str, ...] = ()

    def recognise(self, headings: list[str]) -> list[str | None]:
        """The known column that each heading names."""
        squeezed = [_squeeze(heading) for heading in headings]
        names = [self._names.get(heading) for heading in squeezed]
        for alias, name in self.aliases.items():
            if name not in names and _squeeze(alias) in squeezed:
                names[squeezed.index(_squeeze(alias))] = name
        return names

    def missing(self, names: Container[str | None]) -> list[str]:
        """The required columns that a header or a row lacks."""
        absent = [name for name in self.required if name not in names]
        if absent and any(name in names for name in self.instead):
            return [name for name in absent if name != self.required[0]]
        return absent

    @cached_property
    def _names(self) -> dict[str, str]:
        return {_squeeze(name): name for name in self.required + self.instead + self.optional}


def _squeeze(heading: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading[:200])).casefold()
