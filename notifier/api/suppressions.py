"""Adding suppressions, one or a file at a time."""

from functools import partial

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api import imports
from notifier.api.endpoint import Endpoint
from notifier.errors import Invalid
from notifier.imports.files import cells
from notifier.imports.loading import suppressed
from notifier.models import Scope, Suppression
from notifier.people import documents, suppressions
from notifier.validation import fields

_CAUSES = Suppression.Cause.values


class NewSuppression(fields.Body):
    address = fields.Text(cells.address, max_length=320, help_text="A mailbox or a phone number.")
    cause = fields.Choice(_CAUSES)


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
        is_new = suppressions.add([entry])
        saved = suppressions.covering([entry.address]).get(cause=entry.cause, sender=entry.sender)
        document = documents.Suppression.serialize(saved, address=entry.address)
        return Response(document, status=201 if is_new else 200)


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
