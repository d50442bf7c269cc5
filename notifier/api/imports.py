"""Importing users, and what all routes that take a file share."""

import re
from collections.abc import Callable
from itertools import count
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple

from django.http import HttpRequest, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.exceptions import UnsupportedMediaType
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api import bodies
from notifier.api.endpoint import Endpoint
from notifier.api.users import UserView
from notifier.errors import TooLarge
from notifier.imports.files.rows import Columns, Refuse, Refused
from notifier.imports.files.tables import Table
from notifier.imports.loading import people, users
from notifier.models import Scope
from notifier.validation import fields

MAX_ROWS = 100_000
# Room for a spreadsheet's million rows, or for JSON with a line to each field.
MAX_LINES = 3_000_000
MAX_BYTES = 64 * bodies.MEGABYTE
FILE_SCHEMAS = {
    "text/csv": {"type": "string"},
    "application/x-ndjson": {"type": "string"},
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": OpenApiTypes.BINARY,
    "application/vnd.oasis.opendocument.spreadsheet": OpenApiTypes.BINARY,
}
MEDIA_TYPES = tuple(FILE_SCHEMAS)
OPTED_OUT = "Rows that switch something off for their person, refused ones included."
# HTTP clients declare these without looking at the file.
_DEFAULT_CHARSETS = re.compile(r"(?i)utf-?8|(us-)?ascii|iso-?8859-1|latin-?1")
_TABLE_TYPE = re.compile("csv|separated-values|json|excel|spreadsheet")


class RefusedRow(fields.Document):
    row = serializers.IntegerField()
    field = serializers.CharField()
    error = serializers.CharField()


class FileReport(fields.Document):
    refused = RefusedRow(many=True)
    notes = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="What was assumed or left out."
    )

    def get_fields(self) -> dict[str, serializers.Field]:
        # The counts come first, since the refused rows may fill screens.
        declared = super().get_fields()
        last = {name: declared.pop(name) for name in ("refused", "notes")}
        return declared | last


class ImportReport(FileReport):
    created = serializers.IntegerField()
    updated = serializers.IntegerField()
    duplicates = serializers.IntegerField()
    optedOut = serializers.IntegerField(source="opted_out", help_text=OPTED_OUT)


class ImportView(Endpoint):
    scopes = (Scope.USERS,)
    max_body_bytes = MAX_BYTES

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if request.method in ("GET", "PUT", "DELETE"):
            return UserView.as_view()(request, user_id="import")
        return super().dispatch(request, *args, **kwargs)

    @extend_schema(
        parameters=[OpenApiParameter("idColumn", description="The column to use as the userId.")],
        request=FILE_SCHEMAS,
        responses=ImportReport,
    )
    def post(self, request: Request) -> Response:
        """Create or update up to 100,000 users. Repeating it is safe."""
        columns = people.columns(request.query_params.get("idColumn", ""))

        def load(table: Table, refuse: Refuse) -> users.ImportCounts:
            return users.load(table.to_load(), refuse, table.note, author=self.author)

        return Response(ImportReport.serialize(**load_body(request, columns, load, "import-users")))


def load_body(
    request: Request, columns: Columns, load: Callable[[Table, Refuse], NamedTuple], command: str
) -> dict[str, Any]:
    """Import the body, and return the fields of a `FileReport`. `command` takes longer files."""
    refused: list[Refused] = []
    with spool_table(request, MAX_BYTES) as body:
        encoding = named_encoding(request)
        _check_whole(body, columns, encoding, command)
        table = Table(body, columns, refused.append, encoding=encoding)
        counts = load(table, refused.append)
    return counts._asdict() | {"refused": sorted(refused)} | notes(table)


def spool_table(request: Request, limit: int) -> IO[bytes]:
    """Return an uploaded body as a file.

    Its content gives its kind, since clients label CSV in many ways.
    """
    if not _TABLE_TYPE.search(bodies.media_type(request)):
        detail = f"Send the file itself as the body, as {' or '.join(MEDIA_TYPES)}."
        raise UnsupportedMediaType("", detail)
    body, lines = SpooledTemporaryFile(max_size=bodies.MEGABYTE), 0  # noqa: SIM115
    for piece in bodies.pieces(request, limit):
        # Empty rows count against no other limit, and each takes time to skip.
        lines += max(piece.count(b"\n"), piece.count(b"\r"))
        if lines > MAX_LINES:
            detail = f"The file may have {MAX_LINES:,} lines, empty ones included."
            raise TooLarge("too_many_rows", detail)
        body.write(piece)
    body.seek(0)
    return body


def named_encoding(request: Request) -> str:
    charset = bodies.charset(request)
    return "" if _DEFAULT_CHARSETS.fullmatch(charset) else charset


def notes(table: Table) -> dict[str, list[str]]:
    return {"notes": table.notes} if table.notes else {}


def _check_whole(body: IO[bytes], columns: Columns, encoding: str, command: str) -> None:
    """Refuse a file that is too long or that breaks off, before any of it is saved."""
    counter = count(1)

    def count_row(_: object) -> None:
        if next(counter) > MAX_ROWS:
            detail = f"Send {MAX_ROWS:,} rows at a time, or use `notifier {command}`."
            raise TooLarge("too_many_rows", detail)

    for row in Table(body, columns, count_row, encoding=encoding):
        count_row(row)
