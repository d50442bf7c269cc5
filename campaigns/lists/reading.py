"""Reads whom the rows of a list name, and what else they say."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import orjson

from notifier.imports import uploads
from notifier.imports.files import cells
from notifier.imports.files.rows import Columns, Doubtful, Refuse, Refused, Row
from notifier.imports.loading import ids, naming

COLUMNS = Columns(
    required=("userId",),
    instead=("email",),
    aliases={"email address": "email"},
    keep_others=True,
    has_opt_outs=True,
    # Whoever filters a sheet may mean only the rows in sight.
    reads_hidden_rows=False,
)
# Each delivery keeps a copy of its row.
MAX_ROW_BYTES = 2000
MAX_COLUMNS = 100

_DISAGREES = "An earlier row gives this person other values. Keep one row for each person."
_PAGE_SIZE = 256


class ListRow(NamedTuple):
    number: int
    # A user id or a mailbox, as `field` says.
    name: str
    field: str = "userId"
    others: dict[str, Any] | None = None


def read(
    rows: Iterable[Row], refuse: Refuse, clean: Callable[[object], str] = cells.identifier
) -> Iterator[ListRow]:
    for number, row in rows:
        field = "userId" if "userId" in row else "email"
        given = row.pop(field)
        try:
            name = clean(given) if field == "userId" else cells.email(given)
        except ValueError as error:
            refuse(Refused.build(number, field, str(error), given))
        else:
            yield ListRow(number, name, field, row)


def owners(entries: list[ListRow]) -> list[list[int]]:
    return naming.recipients([(entry.field, entry.name) for entry in entries])


def unknown_users(rows: Iterable[Row]) -> Iterator[str]:
    """Yield the user ids that name nobody.

    Only for those can an import of users make a difference.
    """
    for batch in ids.batches(read(rows, lambda refused: None)):
        if any(entry.field == "email" for entry in batch):
            yield uploads.ANYONE
            return
        yield from (e.name for e, found in zip(batch, owners(batch), strict=True) if not found)


class Reader:
    """Finds the people whom a list's rows name, and keeps count."""

    def __init__(self, refuse: Refuse, columns: Iterable[str] = ()) -> None:
        self._refuse = refuse
        self.columns = dict.fromkeys(columns)
        self.unknown = 0
        self.shared_mailboxes = 0
        # A hash of each person's row, in pages by recipient id: ten million take 80 MB.
        self._hashes = defaultdict[int, "array[int]"](lambda: array("q", [0]) * _PAGE_SIZE)

    def people(self, batch: list[ListRow]) -> tuple[list[int], dict[int, str]]:
        """Return a batch's recipient ids, and the other cells of those who have any."""
        recipients, rows = [], {}
        for entry, found in zip(batch, owners(batch), strict=True):
            if not found:
                self.unknown += 1
                error = f"No user has this {'id' if entry.field == 'userId' else 'email'}."
                self._refuse(Refused(entry.number, entry.field, error, entry.name))
                continue
            recipients += found
            self.shared_mailboxes += len(found) > 1
            if entry.others:
                text, agreed = self._as_json(entry, entry.others), True
                for recipient in found:
                    if self._agrees(recipient, text):
                        rows[recipient] = text
                    else:
                        rows[recipient], agreed = "", False
                if text and not agreed:
                    self._refuse_cells(entry, "row", _DISAGREES)
        return recipients, rows

    def _agrees(self, recipient: int, text: str) -> bool:
        """Note a person's row, and return whether all their rows so far are the same."""
        page, place = self._hashes[recipient // _PAGE_SIZE], recipient % _PAGE_SIZE
        # Every hash is odd, which leaves 0 for no row and 2 for rows that differ.
        own = hash(text) | 1
        page[place] = own if page[place] in (0, own) else 2
        return page[place] == own

    def _as_json(self, entry: ListRow, others: dict[str, Any]) -> str:
        """Encode a row's other cells, or return "" if they are refused."""
        for name, cell in others.items():
            if type(cell) is Doubtful:
                return self._refuse_cells(entry, name, cell.reason)
        try:
            text = orjson.dumps(others)
        except TypeError:
            error = "A number is too long, or a value nests too deeply."
        else:
            if len(text) > MAX_ROW_BYTES:
                error = f"The other columns may take {MAX_ROW_BYTES:,} bytes, not {len(text):,}."
            elif others.keys() <= self.columns.keys():
                return text.decode()
            elif len(self.columns) + len(others.keys() - self.columns.keys()) > MAX_COLUMNS:
                error = f"A list may have {MAX_COLUMNS} other columns."
            else:
                self.columns.update(dict.fromkeys(others))
                return text.decode()
        return self._refuse_cells(entry, "row", error)

    def _refuse_cells(self, entry: ListRow, field: str, error: str) -> str:
        # The person stays, since the list may be one to leave out.
        error += " The user is on the list, with an empty row."
        self._refuse(Refused.build(entry.number, field, error, entry.name))
        return ""
