"""The layouts that templates share."""

from django.db import transaction
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api import bodies, versions
from notifier.api.endpoint import Endpoint
from notifier.models import Scope, types
from notifier.templating import layout_changes
from notifier.validation import fields


class LayoutSummary(fields.Document):
    key = fields.Text()
    version = fields.Whole()


class Layout(fields.Body):
    source = fields.Text(max_length=layout_changes.MAX_CHARACTERS)  # type: ignore[assignment]
    # A layout that was read can be sent back as it is; these are then ignored.
    key = serializers.CharField(read_only=True)
    version = serializers.IntegerField(read_only=True)


class LayoutsView(Endpoint):
    scopes = (Scope.TYPES,)

    @extend_schema(operation_id="layouts_list", responses=LayoutSummary(many=True))
    def get(self, request: Request) -> Response:
        """Every layout, by key, without its source."""
        layouts = types.Layout.objects.defer("source").order_by("key")
        return Response([LayoutSummary.serialize(layout) for layout in layouts])


class LayoutView(Endpoint):
    scopes = (Scope.TYPES,)
    max_body_bytes = 4 * bodies.MEGABYTE

    @extend_schema(responses=Layout)
    def get(self, request: Request, key: str) -> Response:
        """A layout's current source."""
        return versions.answer(Layout.serialize(layout_changes.find(key)))

    @extend_schema(request=Layout, responses=Layout, parameters=[versions.IF_MATCH])
    def put(self, request: Request, key: str) -> Response:
        """Create or replace a layout. A change that would break a template is refused."""
        source = self.read(Layout)["source"]
        with transaction.atomic():
            stored = types.Layout.objects.select_for_update().filter(key=key).first()
            versions.check(request, Layout.serialize(stored) if stored else None)
            return versions.answer(
                Layout.serialize(layout_changes.save(key, source, author=self.author))
            )

    @extend_schema(responses={204: None})
    def delete(self, request: Request, key: str) -> Response:
        """Delete a layout that nothing uses, with its versions."""
        layout_changes.delete(key)
        return Response(status=204)
