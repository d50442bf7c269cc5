"""Importing users."""

from typing import Any

from django.http import HttpRequest, HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import UnsupportedMediaType
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api import bodies
from notifier.api.endpoint import Endpoint
from notifier.api.users import UserView
from notifier.errors import TooLarge
from notifier.imports import tables, users
from notifier.models import Scope

MAX_ROWS = 100_000
_MEDIA_TYPES = ("text/csv", "application/x-ndjson")


class RefusedRow(serializers.Serializer):
    row = serializers.IntegerField()
    field = serializers.CharField()
    error = serializers.CharField()


class ImportReport(serializers.Serializer):
    created = serializers.IntegerField()
    updated = serializers.IntegerField()
    duplicates = serializers.IntegerField()
    refused = RefusedRow(many=True)


class ImportView(Endpoint):
    scopes = (Scope.USERS,)
    max_body_bytes = 64 * bodies.MEGABYTE

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if request.method in ("GET", "PUT", "DELETE"):
            return UserView.as_view()(request, user_id="import")
        return super().dispatch(request, *args, **kwargs)

    @extend_schema(
        request={name: {"type": "string"} for name in _MEDIA_TYPES}, responses=ImportReport
    )
    def post(self, request: Request) -> Response:
        """Create or update up to 100,000 users. Repeating it is safe."""
        if bodies.media_type(request) not in _MEDIA_TYPES:
            raise UnsupportedMediaType("", f"Send {' or '.join(_MEDIA_TYPES)}.")
        with bodies.spool(request, self.max_body_bytes) as body:
            if sum(1 for _ in tables.read(body)) > MAX_ROWS:
                detail = f"Send {MAX_ROWS:,} rows at a time, or use `notifier import-users`."
                raise TooLarge("too_many_rows", detail)
            refused: list[users.Refused] = []
            report = users.load(tables.read(body), refused.append)
        return Response(vars(report) | {"refused": [row._asdict() for row in refused]})
