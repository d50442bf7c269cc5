"""Lists of users."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from campaigns.lists import membership, reading
from campaigns.lists.opt_outs import OptOuts
from notifier.api import bodies, imports
from notifier.api.endpoint import Endpoint
from notifier.errors import Invalid, Refusal, TooLarge
from notifier.imports.files.rows import Refuse, Refused, Row
from notifier.imports.files.tables import Table
from notifier.models import Scope
from notifier.validation import fields, values
from notifier.validation.storable import check_storable

MAX_ROWS = 1_000_000
MAX_CHANGES = 10_000
MAX_LISTED_REFUSALS = 10_000
_QUOTED_REFUSALS = 20


class ListMembers(fields.Body):
    userIds = fields.Identifiers(MAX_ROWS)


class UserList(fields.Document):
    listId = fields.Text(source="key")
    size = fields.Whole()
    columns = serializers.ListField(
        child=serializers.CharField(), help_text="What a campaign to it finds in `row`."
    )
    updatedAt = fields.Moment(source="updated_at")


class _Report(UserList):
    sharedMailboxes = fields.Whole(
        source="shared_mailboxes",
        help_text="Rows whose email several users have. All of them join.",
    )
    optedOut = fields.Whole(source="opted_out", help_text=imports.OPTED_OUT)
    refusedCount = fields.Whole(source="refused_count")
    refused = imports.RefusedRow(many=True, help_text=f"The first {MAX_LISTED_REFUSALS:,}.")


class ListReport(_Report):
    duplicates = fields.Whole()
    notes = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="What was assumed about the file."
    )


@extend_schema_field(
    {"type": "array", "items": {"oneOf": [{"type": "string"}, {"type": "object"}]}}
)
class _Members(fields.Identifiers):
    pass


class MemberChanges(fields.Body):
    add = _Members(
        MAX_CHANGES,
        default=list,
        help_text="User ids, or objects with `userId` or `email` and the fields of their row.",
    )
    remove = _Members(MAX_CHANGES, default=list)


class ChangeReport(_Report):
    added = fields.Whole()
    removed = fields.Whole()


class ListView(Endpoint):
    scopes = (Scope.CAMPAIGNS, Scope.USERS)
    max_body_bytes = 64 * bodies.MEGABYTE

    @extend_schema(responses=UserList)
    def get(self, request: Request, list_id: str) -> Response:
        """A list's size."""
        return Response(UserList.serialize(membership.get(list_id)))

    @extend_schema(
        request={"application/json": ListMembers, **imports.FILE_SCHEMAS},
        responses=ListReport,
    )
    def put(self, request: Request, list_id: str) -> Response:
        """Create or replace a list, from `userIds` or a file with a `userId` or `email` column."""
        refusals, opt_outs = _Refusals(), OptOuts(list_id, self.author)
        try:
            report, notes = self._replace(request, list_id, refusals, opt_outs)
        except membership.NoMembers as error:
            raise Refusal(error.code, f"{error.detail} {refusals.in_words()}") from None
        return Response(
            ListReport.serialize(
                membership.get(list_id),
                size=report.members,
                duplicates=report.duplicates,
                shared_mailboxes=report.shared_mailboxes,
                opted_out=opt_outs.count,
                **refusals.report(),
                **notes,
            )
        )

    @extend_schema(responses={204: None})
    def delete(self, request: Request, list_id: str) -> Response:
        """Delete a list that no campaign uses."""
        membership.delete(list_id)
        return Response(status=204)

    def _replace(
        self, request: Request, list_id: str, refusals: "_Refusals", opt_outs: OptOuts
    ) -> tuple[membership.ListCounts, dict[str, list[str]]]:
        if bodies.media_type(request) == "application/json":
            given = self.read(ListMembers, check_items=False)["userIds"]
            rows = enumerate(({"userId": user_id} for user_id in given), 1)
            entries = reading.read(rows, refusals.add, values.identifier)
            return membership.replace(list_id, entries, refusals.add, may_be_empty=not given), {}
        with imports.spool_table(request, self.max_body_bytes) as body:
            encoding = imports.named_encoding(request)
            table = Table(body, reading.COLUMNS, refusals.add, encoding=encoding)
            entries = reading.read(opt_outs.save_from(_limited(table.to_load())), refusals.add)
            return membership.replace(list_id, entries, refusals.add), imports.notes(table)


class MembersView(Endpoint):
    scopes = ListView.scopes
    max_body_bytes = ListView.max_body_bytes

    @extend_schema(request=MemberChanges, responses=ChangeReport)
    def post(self, request: Request, list_id: str) -> Response:
        """Add and remove some members. Repeating it is safe."""
        given, refusals = self.read(MemberChanges, check_items=False), _Refusals()
        refuse_add, refuse_remove = (partial(refusals.add_in, side) for side in ("add", "remove"))
        opt_outs = OptOuts(membership.get(list_id).key, self.author)
        add = _entries(given["add"], refuse_add, opt_outs)
        remove = _entries(given["remove"], refuse_remove, opt_outs)
        changed = membership.change(list_id, add, remove, refuse_add, refuse_remove)
        return Response(
            ChangeReport.serialize(
                membership.get(list_id),
                opted_out=opt_outs.count,
                **changed._asdict(),
                **refusals.report(),
            )
        )


def _entries(items: list[Any], refuse: Refuse, opt_outs: OptOuts) -> list[reading.ListRow]:
    rows = []
    for number, item in enumerate(items, 1):
        try:
            check_storable(item)
        except Invalid as error:
            refuse(Refused.build(number, error.field or "userId", error.detail))
            continue
        row = item if isinstance(item, dict) else {"userId": item}
        row = {name: cell for name, cell in row.items() if cell not in (None, "")}
        if "userId" in row or "email" in row:
            rows.append((number, row))
        else:
            refuse(Refused(number, "userId", "Is missing."))
    return list(reading.read(opt_outs.save_from(rows), refuse, values.identifier))


class _Refusals:
    def __init__(self) -> None:
        self.count = 0
        self.first: list[Refused] = []

    def add(self, refused: Refused) -> None:
        self.count += 1
        if self.count <= MAX_LISTED_REFUSALS:
            self.first.append(refused)

    def add_in(self, side: str, refused: Refused) -> None:
        self.add(refused._replace(field=f"{side}.{refused.field}"))

    def report(self) -> dict[str, Any]:
        return {"refused_count": self.count, "refused": sorted(self.first)}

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
