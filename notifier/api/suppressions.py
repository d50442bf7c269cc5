"""Adding suppressions, one or a file at a time, and lifting them."""

from datetime import datetime
from functools import partial

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api import imports
from notifier.api.endpoint import Endpoint
from notifier.errors import Invalid, NotFound
from notifier.imports.files import cells
from notifier.imports.loading import suppressed
from notifier.models import HashedPreference, Scope
from notifier.people import documents, hashes, preferences, suppressions
from notifier.templating.categories import MARKETING
from notifier.validation import fields

_CAUSES = suppressed.CAUSES


class NewSuppression(fields.Body):
    address = fields.Text(cells.address, max_length=320, help_text="A mailbox or a phone number.")
    cause = fields.Choice(_CAUSES)


class SuppressionQuery(fields.Body):
    address = fields.Text(cells.address, max_length=320, help_text="Write a plus as `%2B`.")
    cause = fields.Choice(
        _CAUSES, required=False, help_text="Without it, every cause but `unsubscribe`."
    )


class SuppressionReport(imports.FileReport):
    created = serializers.IntegerField()
    duplicates = serializers.IntegerField(help_text="Suppressed for that cause already.")


class SuppressionsView(Endpoint):
    scopes = (Scope.USERS,)

    @extend_schema(
        request=NewSuppression, responses=dict.fromkeys([200, 201], documents.Suppression)
    )
    def post(self, request: Request) -> Response:
        """Suppress an address, whether or not a user has it. A repeat answers 200."""
        entry = suppressed.build(**self.read(NewSuppression))
        is_new = suppressed.save([entry])
        created_at = _stored_at(entry)
        document = documents.Suppression.serialize(entry, created_at=created_at)
        return Response(document, status=201 if is_new else 200)

    @extend_schema(parameters=[SuppressionQuery], responses={204: None})
    def delete(self, request: Request) -> Response:
        """Lift an address's suppressions."""
        query = self.validate(SuppressionQuery, request.query_params.dict())
        entry = suppressed.build(query["address"], query.get("cause", ""))
        if not _lift(entry):
            detail = (
                "It has no such suppression. An unsubscribe is lifted only by naming its cause."
            )
            raise NotFound("not_suppressed", detail, field="address")
        return Response(status=204)


def _stored_at(entry: suppressed.NewSuppression) -> datetime:
    if entry.cause == preferences.UNSUBSCRIBE:
        digest = hashes.of_address(entry.address)
        rows = HashedPreference.objects.filter(digest=digest, channel__in=entry.channels)
        return rows.filter(type_key=MARKETING).latest("changed_at").changed_at
    covering = suppressions.covering([entry.address])
    return covering.filter(cause=entry.cause, sender=entry.sender).latest("created_at").created_at


def _lift(entry: suppressed.NewSuppression) -> int:
    if entry.cause == preferences.UNSUBSCRIBE:
        return sum(
            preferences.resubscribe_address(entry.address, channel, source=suppressed.SOURCE)
            for channel in entry.channels
        )
    rows = suppressions.covering([entry.address])
    return suppressions.lift(
        rows.filter(cause=entry.cause) if entry.cause else rows, [entry.address]
    )


class SuppressionImportView(Endpoint):
    scopes = (Scope.USERS,)
    max_body_bytes = imports.MAX_BYTES

    @extend_schema(
        parameters=[OpenApiParameter("cause", enum=_CAUSES, description="For rows without one.")],
        request=imports.FILE_SCHEMAS,
        responses=SuppressionReport,
    )
    def post(self, request: Request) -> Response:
        """Suppress up to 100,000 addresses. Repeating it is safe."""
        cause = request.query_params.get("cause", "")
        if cause and cause not in _CAUSES:
            raise Invalid("cause", f"Must be one of {', '.join(_CAUSES)}.")
        load = partial(suppressed.load, cause=cause)
        report = imports.load_body(request, suppressed.COLUMNS, load, "import-suppressions")
        return Response(SuppressionReport.serialize(**report))
