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
_ENGAGEMENTS = ("openedAt", "clickedAt", "convertedAt")
# It is not JSON, and its quote is never closed, so a program that reads either format stops here.
BROKEN_OFF = b'"INCOMPLETE: this export broke off. Ask for it again.\n'

_CHANNELS, _STATUSES, _REASONS = (
    {member.value: member.code for member in codes if member} for codes in (Channel, Status, Reason)
)
# Ids that a spreadsheet leaves as they are: a short whole number, or the likes of a UUID.
_UNHARMED = re.compile(r"[1-9][0-9]{0,10}|(?i:(?=.*[a-df-z])\w[\w-]{19,})")

Cells = dict[str, str | None]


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
        variant = ["variant"] if pages.has_variants else []
        yield self.head([*COLUMNS, *variant, *_ENGAGEMENTS])
        try:
            for page in pages:
                yield self.encode(_cells(line, pages.has_variants) for line in page)
        except Exception:
            yield BROKEN_OFF
            raise


def _cells(line: Line, has_variants: bool) -> Cells:
    return {
        "userId": line.user_id,
        "notificationId": public_id(line.notification, line.recipient),
        "channel": _CHANNELS[line.channel],
        "status": _STATUSES[line.status],
        "reason": _REASONS[line.reason] if line.reason else None,
        "sentAt": fields.moment(line.sent_at),
        **({"variant": line.variant} if has_variants else {}),
        "openedAt": fields.moment(line.opened_at),
        "clickedAt": fields.moment(line.clicked_at),
        "convertedAt": fields.moment(line.converted_at),
    }


def _json_lines(rows: Iterable[Cells]) -> bytes:
    return b"".join(orjson.dumps(row) + b"\n" for row in rows)


def _csv(rows: Iterable[Cells]) -> bytes:
    text = io.StringIO()
    # Quoted, so that a spreadsheet that splits at semicolons finds no formula inside an id.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    for row in rows:
        row["userId"] = _as_text(row["userId"] or "")
        if variant := row.get("variant"):
            row["variant"] = reports.as_text(variant)
        writer.writerow(row.values())
    return text.getvalue().encode()


def _as_text(user_id: str) -> str:
    return user_id if _UNHARMED.fullmatch(user_id) else reports.as_text(user_id)


JSON_LINES = Format("application/x-ndjson", "jsonl", lambda columns: b"", _json_lines)
CSV = Format("text/csv", "csv", lambda columns: ",".join(columns).encode() + b"\r\n", _csv)
# The mark makes Excel read the file as UTF-8.
SPREADSHEET = CSV._replace(head=lambda columns: "\ufeff".encode() + CSV.head(columns))
