"""Writes pages of deliveries as JSON Lines or CSV."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import orjson

from notifier.codes import Channel, Reason, Status
from notifier.delivery_keys import public_id
from notifier.exports.pages import Line, Pages
from notifier.imports.files import reports
from notifier.validation import fields

COLUMNS = ("userId", "notificationId", "channel", "status", "reason", "sentAt")
_WITH_VARIANT = (*COLUMNS, "variant")
# It is not JSON, and its quote is never closed, so a program that reads either format stops here.
BROKEN_OFF = b'"INCOMPLETE: this export broke off. Ask for it again.\n'

_CHANNELS, _STATUSES, _REASONS = (
    {member.value: member.code for member in codes if member} for codes in (Channel, Status, Reason)
)
# Ids that a spreadsheet leaves as they are: a short whole number, or the likes of a UUID.
_UNHARMED = re.compile(r"[1-9][0-9]{0,10}|(?i:(?=.*[a-df-z])\w[\w-]{19,})")

Cells = Sequence[str | None]


class Format(NamedTuple):
    media_type: str
    extension: str
    # What comes before the first line, given the columns.
    head: Callable[[Sequence[str]], bytes]
    encode: Callable[[Iterable[Cells]], bytes]

    def write(self, pages: Pages) -> Iterator[bytes]:
        """Yield bytes for each page.

        After a fault, the last piece says so, and the fault is raised.
        """
        columns = _WITH_VARIANT if pages.has_variants else COLUMNS
        yield self.head(columns)
        try:
            for page in pages:
                yield self.encode(_cells(line)[: len(columns)] for line in page)
        except Exception:
            yield BROKEN_OFF
            raise


def _cells(line: Line) -> Cells:
    return (
        line.user_id,
        public_id(line.notification, line.recipient),
        _CHANNELS[line.channel],
        _STATUSES[line.status],
        _REASONS[line.reason] if line.reason else None,
        fields.moment(line.sent_at),
        line.variant,
    )


def _json_lines(rows: Iterable[Cells]) -> bytes:
    return b"".join(
        orjson.dumps(dict(zip(_WITH_VARIANT, row, strict=False))) + b"\n" for row in rows
    )


def _csv(rows: Iterable[Cells]) -> bytes:
    text = io.StringIO()
    # Quoted, so that a spreadsheet that splits at semicolons finds no formula inside an id.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    for user_id, *cells in rows:
        ours, variant = cells[: len(COLUMNS) - 1], cells[len(COLUMNS) - 1 :]
        names = (name and reports.as_text(name) for name in variant)
        writer.writerow((_as_text(user_id or ""), *ours, *names))
    return text.getvalue().encode()


def _as_text(user_id: str) -> str:
    return user_id if _UNHARMED.fullmatch(user_id) else reports.as_text(user_id)


JSON_LINES = Format("application/x-ndjson", "jsonl", lambda columns: b"", _json_lines)
CSV = Format("text/csv", "csv", lambda columns: ",".join(columns).encode() + b"\r\n", _csv)
# The mark makes Excel read the file as UTF-8.
SPREADSHEET = CSV._replace(head=lambda columns: "\ufeff".encode() + CSV.head(columns))
