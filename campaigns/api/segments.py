"""The routes of saved segments."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from campaigns.api.audiences import filter_field
from campaigns.checking import estimates
from campaigns.managing import segment_changes
from campaigns.models import Segment
from campaigns.targeting import segments
from campaigns.targeting.selection import Selection
from notifier.api.endpoint import Endpoint
from notifier.errors import Invalid
from notifier.models import Scope
from notifier.validation import fields, values


class SegmentFilter(fields.Body):
    filter = filter_field()


class SegmentDocument(fields.Document):
    segmentId = fields.Text(source="key")
    filter = serializers.ListField(child=serializers.DictField(), source="conditions")
    size = fields.Whole(allow_null=True, help_text="Null if a sample found too few to tell.")
    exact = fields.Flag(help_text="False if the size is from a sample.")
    updatedAt = fields.Moment(source="updated_at")


def _document(segment: Segment) -> dict[str, Any]:
    sample = Selection(filter=segment.conditions).sample(None)
    size = estimates.size(sample) if sample.tells_size else None
    return SegmentDocument.serialize(segment, size=size, exact=sample.exact)


class SegmentView(Endpoint):
    scopes = (Scope.CAMPAIGNS,)

    @extend_schema(responses=SegmentDocument)
    def get(self, request: Request, segment_id: str) -> Response:
        """A segment's conditions, and how many people meet them now."""
        return Response(_document(segments.get(segment_id)))

    @extend_schema(request=SegmentFilter, responses=SegmentDocument)
    def put(self, request: Request, segment_id: str) -> Response:
        """Create or replace a segment. Campaigns that have not begun to send follow the change."""
        try:
            key = values.identifier(segment_id)
        except ValueError as error:
            raise Invalid("segmentId", str(error)) from None
        filter = self.read(SegmentFilter)["filter"]
        return Response(_document(segment_changes.save(key, filter, author=self.author)))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, segment_id: str) -> Response:
        """Delete a segment, unless a campaign that has not begun to send uses it."""
        segment_changes.delete(segment_id)
        return Response(status=204)
