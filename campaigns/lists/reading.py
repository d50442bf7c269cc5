"""Reads whom the rows of a list name, and what else they say."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import orjson

from notifier.imports import uploads
from notifier.imports.files import cells
from notifier.imports.files.rows import Columns, Refuse, Refused, Row
from notifier.imports.loading import ids
from notifier.sql import Statements

SQL = Statements(__file__)

COLUMNS = Columns(
    required=("userId",),
    instead=("email",),
    aliases={"email address": "email"},
    keep_others=True,
)
# Each delivery keeps a copy of its row.
MAX_ROW_BYTES = 2000
MAX_COLUMNS = 100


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
    """Return the recipients whom each row names. A mailbox names everyone who has it now."""
    user_ids = [entry.name for entry in entries if entry.field == "userId"]
    by_id = iter(ids.find(user_ids) if user_ids else ())
    mailboxes = [entry.name for entry in entries if entry.field == "email"]
    by_mailbox = iter(
        SQL.column("owners", mailboxes=orjson.dumps(mailboxes).decode()) if mailboxes else ()
    )
    return [
        next(by_mailbox) if entry.field == "email" else [key] if (key := next(by_id)) else []
        for entry in entries
    ]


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

    def people(self, batch: list[ListRow]) -> tuple[list[int], dict[int, str]]:
        """Return a batch's recipient ids, and the other cells of those who have any.

        A later row wins.
        """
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
                rows.update(dict.fromkeys(found, self._as_json(entry, entry.others)))
        return recipients, rows

    def _as_json(self, entry: ListRow, others: dict[str, Any]) -> str:
        """Encode a row's other cells, or return "" if they are refused.

        The person stays, since the list may be one to leave out.
        """
        try:
            text = orjson.dumps(others)
        except TypeError:
            error = "A number is too long, or a value nests too deeply."
        else:
            if len(text) > MAX_ROW_BYTES:
                error = f"The other columns may take {MAX_ROW_BYTES:,} bytes, not {len(text):,}."
            elif len(self.columns) + len(others.keys() - self.columns.keys()) > MAX_COLUMNS:
                error = f"A list may have {MAX_COLUMNS} other columns."
            else:
                self.columns.update(dict.fromkeys(others))
                return text.decode()
        error += " The user is on the list, with an empty row."
        self._refuse(Refused(entry.number, "row", error, entry.name))
        return ""
