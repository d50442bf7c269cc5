"""The types that all file readers share: rows, refused rows and known columns."""

import re
import unicodedata
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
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
    def build(cls, row: int, field: str, error: str, value: object = None) -> "Refused":
        """Build a refused row, with the field and the value made safe to store and to show."""
        field, quoted = (
            storable.make_storable(str(text)[:_QUOTED_CHARACTERS])
            for text in (field, "" if value is None else value)
        )
        return cls(row, field, storable.make_storable(error), quoted)


Refuse = Callable[[Refused], object]


class RefusedCells(dict[str, Any]):
    """The cells of a row that has been refused already."""


class Doubtful(str):
    """A cell that may not say what its author meant."""

    reason: str


class Unreadable(Refusal):
    """A fault of the whole file."""

    def __init__(self, detail: str, code: str = "unreadable_file") -> None:
        super().__init__(code, storable.make_storable(detail))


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
    # The heading that the sender has chosen for the first that is required.
    id_column: str = ""
    # What to do about a header that lacks one that is required.
    advice: str = "Add one, or rename the column."
    # Whether the loader also takes the cells of refused rows, for the opt-outs in them.
    has_opt_outs: bool = False
    # Whether a workbook's hidden rows are read. If not, a workbook that has any is refused.
    reads_hidden_rows: bool = True

    def recognise(self, headings: list[str]) -> list[str | None]:
        """Return the known column that each heading names."""
        names = self._ordinary_names(headings)
        if not self.id_column:
            return names
        key, id_name = squeeze(self.id_column), self.required[0]
        chosen = [
            index
            for index, heading in enumerate(headings)
            if (squeeze(heading) == key if key else heading.strip('" \n') == self.id_column)
        ]
        # `email` also chooses `Email Address`.
        chosen += [index for index, name in enumerate(names) if name == self._id_also]
        names = [snake_case(name) if name == id_name else name for name in names]
        if chosen:
            names[chosen[0]] = id_name
        return names

    def share_id(self, cells: dict[str, Any]) -> None:
        """Copy the id into its own column too, if one such as `email` was chosen as the id."""
        id_name = self.required[0]
        if id_name in cells and self._id_also:
            cells.setdefault(self._id_also, cells[id_name])
            cells[id_name] = first_value(cells[id_name])

    def heading(self, name: str) -> str:
        """Return the sender's heading for a required column."""
        return self.id_column if self.id_column and name == self.required[0] else name

    def missing(self, names: Container[str | None]) -> list[str]:
        """Return the required columns that a header or a row lacks."""
        absent = [name for name in self.required if name not in names]
        if absent and any(name in names for name in self.instead):
            return [name for name in absent if name != self.required[0]]
        return absent

    def _ordinary_names(self, headings: list[str]) -> list[str | None]:
        squeezed = [squeeze(heading) for heading in headings]
        names = [self._names.get(heading) for heading in squeezed]
        for alias, name in self.aliases.items():
            if name not in names and squeeze(alias) in squeezed:
                names[squeezed.index(squeeze(alias))] = name
        return names

    @cached_property
    def _id_also(self) -> str:
        return self._ordinary_names([self.id_column])[0] or variable_name(self.id_column)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {squeeze(name): name for name in self.required + self.instead + self.optional}


def squeeze(text: str) -> str:
    """Return a text's letters and digits, in lower case."""
    return _squeezed(text[:200])


@lru_cache(maxsize=4096)
def _squeezed(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text)).casefold()


def variable_name(heading: str) -> str:
    """Turn a heading such as `First Name` or `FIRST_NAME` into `first_name`. `firstName` stays."""
    return heading if heading.isidentifier() and not heading[0].isupper() else snake_case(heading)


def snake_case(heading: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()
    return re.sub(r"[\s!-/:-@\[-`{-~]+", "_", words).strip("_")


def first_value(cell: object) -> object:
    """Return a cell's first value, since Google Contacts puts several in one."""
    return cell.partition(" ::: ")[0] if isinstance(cell, str) else cell
