"""Lists of users."""

from collections.abc import Iterable, Iterator

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from campaigns.lists import membership
from notifier.api import bodies, imports
from notifier.api.endpoint import Endpoint
from notifier.errors import Refusal, TooLarge
from notifier.imports.files.rows import Refused, Row
from notifier.imports.files.tables import Table
from notifier.models import Scope
from notifier.validation import fields, values

MAX_ROWS = 1_000_000
MAX_LISTED_REFUSALS = 10_000
_QUOTED_REFUSALS = 20


class ListMembers(fields.Body):
    userIds = fields.Identifiers(MAX_ROWS)


class UserList(fields.Document):
    listId = fields.Text(source="key")
    size = fields.Whole()
    updatedAt = fields.Moment(source="updated_at")


class ListReport(UserList):
    duplicates = fields.Whole()
    refusedCount = fields.Whole(source="refused_count")
    refused = imports.RefusedRow(many=True, help_text=f"The first {MAX_LISTED_REFUSALS:,}.")


class ListView(Endpoint):
    scopes = (Scope.CAMPAIGNS, Scope.USERS)
    max_body_bytes = 64 * bodies.MEGABYTE

    @extend_schema(responses=UserList)
    def get(self, request: Request, list_id: str) -> Response:
        """A list's size."""
        return Response(UserList.of(membership.get(list_id)))

    @extend_schema(
        request={"application/json": ListMembers, **imports.FILE_SCHEMAS},
        responses=ListReport,
    )
    def put(self, request: Request, list_id: str) -> Response:
        """Create or replace a list, from `userIds` or a file with a `userId` column."""
        refusals = _Refusals()
        try:
            report = self._replace(request, list_id, refusals)
        except membership.NoMembers as error:
            raise Refusal(error.code, f"{error.detail} {refusals.in_words()}") from None
        return Response(
            ListReport.of(
                membership.get(list_id),
                size=report.members,
                duplicates=report.duplicates,
                refused_count=refusals.count,
                refused=sorted(refusals.first),
            )
        )

    @extend_schema(responses={204: None})
    def delete(self, request: Request, list_id: str) -> Response:
        """Delete a list that no campaign uses."""
        membership.delete(list_id)
        return Response(status=204)

    def _replace(
        self, request: Request, list_id: str, refusals: "_Refusals"
    ) -> membership.ListCounts:
        if bodies.media_type(request) == "application/json":
            given = self.read(ListMembers, check_items=False)["userIds"]
            rows = enumerate(({"userId": user_id} for user_id in given), 1)
            user_ids = membership.read(rows, refusals.add, values.identifier)
            return membership.replace(list_id, user_ids, refusals.add, may_be_empty=not given)
        with imports.spool_table(request, self.max_body_bytes) as body:
            encoding = imports.named_encoding(request)
            table = Table(body, membership.COLUMNS, refusals.add, encoding=encoding)
            user_ids = membership.read(_limited(table), refusals.add)
            return membership.replace(list_id, user_ids, refusals.add)


class _Refusals:
    def __init__(self) -> None:
        self.count = 0
        self.first: list[Refused] = []

    def add(self, refused: Refused) -> None:
        self.count += 1
        if self.count <= MAX_LISTED_REFUSALS:
            self.first.append(refused)

    def in_words(self) -> str:
        shown = sorted(self.first)[:_QUOTED_REFUSALS]
        lines = [f"Row {r.row}{f' ({r.value})' if r.value else ''}: {r.error}" for r in shown]
        if more := self.count - len(shown):
            lines.append(f"And {more:,} more.")
        return " ".join(lines)


def _limited(rows: Iterable[Row]) -> Iterator[Row]:
    for count, row in enumerate(rows):
        if count == MAX_ROWS:
            detail = f"A request may hold {MAX_ROWS:,} rows. Upload a longer list in the admin."
            raise TooLarge("too_many_rows", detail)
        yield row
