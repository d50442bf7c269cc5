"""The routes of broadcasts."""

from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from campaigns.broadcasts import finding, intake, progress
from notifier.api import bodies, exports
from notifier.api.counts import Counts
from notifier.api.endpoint import Endpoint
from notifier.api.notifications import CancelQuery, asks_to_withdraw
from notifier.api.request_spans import TRACEPARENT, RequestSpan
from notifier.codes import Channel
from notifier.errors import Forbidden
from notifier.exports import pages
from notifier.models import Scope
from notifier.notifications import documents, stopping
from notifier.validation import fields

MAX_TOPICS = 100
MAX_EXCLUDED = 10_000

_OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}


class NewBroadcast(fields.Body):
    """Give one of `topics`, `listId` and `matchId`."""

    type = fields.Text(max_length=100)
    data = fields.Object(**_OPTIONAL)  # type: ignore[assignment]
    idempotencyKey = fields.Identifier(source="idempotency_key")
    topics = fields.Distinct(
        child=fields.Identifier(), allow_empty=False, max_length=MAX_TOPICS, **_OPTIONAL
    )
    listId = fields.Identifier(source="list_key", **_OPTIONAL)
    matchId = fields.Identifier(source="match_key", **_OPTIONAL)
    excludeUserIds = fields.Distinct(
        child=fields.Identifier(), source="excluded_user_ids", max_length=MAX_EXCLUDED, **_OPTIONAL
    )
    expiresAt = fields.Moment(source="expires_at", **_OPTIONAL)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in attrs.items() if value is not None}
        if len(given.keys() & {"topics", "list_key", "match_key"}) != 1:
            raise ValidationError("Give exactly one of topics, listId and matchId.")
        return given


class BroadcastAccepted(fields.Document):
    broadcastId = fields.Text(source="public_id")


class BroadcastChannel(fields.Document):
    channel = fields.Coded(Channel)
    counts = Counts()
    reasons = serializers.DictField(
        child=fields.Whole(), source="counts.reasons", help_text="The skipped and the failed."
    )


class Broadcast(BroadcastAccepted):
    type = fields.Text(source="notification.type.key")
    topics = serializers.ListField(child=fields.Text())
    listId = fields.Text(source="list_key", allow_null=True)
    matchId = fields.Text(source="match_key", allow_null=True)
    state = fields.Choice(progress.State.values)
    counts = Counts(help_text="On its first channel.")
    reasons = serializers.DictField(child=fields.Whole(), source="counts.reasons")
    channels = BroadcastChannel(many=True)
    createdAt = fields.Moment(source="notification.created_at")
    expiresAt = fields.Moment(source="notification.expires_at")
    withdrawnAt = fields.Moment(required=False)


class BroadcastsView(Endpoint):
    scopes = (Scope.SEND,)
    max_body_bytes = 4 * bodies.MEGABYTE

    @extend_schema(
        parameters=[TRACEPARENT], request=NewBroadcast, responses={202: BroadcastAccepted}
    )
    def post(self, request: Request) -> Response:
        """Tell many users something, once each. Repeating it with its `idempotencyKey` is safe."""
        with RequestSpan(self, "/broadcasts") as span:
            asked = intake.Request(**self.read(NewBroadcast), traceparent=span.traceparent)
            broadcast = intake.accept(self.key.caller, asked)
            span.note(type=asked.type, broadcast_id=broadcast.public_id)
        return Response(BroadcastAccepted.serialize(broadcast), status=202)


class BroadcastView(Endpoint):
    scopes = (Scope.SEND,)

    @extend_schema(responses=Broadcast)
    def get(self, request: Request, broadcast_id: str) -> Response:
        """A broadcast, with its counts."""
        broadcast = finding.get(broadcast_id)
        # The state is read first, so the counts of one that has finished are complete.
        state, counted = progress.state(broadcast), progress.counts_by_channel(broadcast)
        channels = [{"channel": channel, "counts": people} for channel, people in counted.items()]
        first = channels[0]["counts"]
        document = Broadcast.serialize(broadcast, state=state, counts=first, channels=channels)
        return Response(document | documents.withdrawal(broadcast.notification))

    @extend_schema(parameters=[CancelQuery], responses=Broadcast)
    def delete(self, request: Request, broadcast_id: str) -> Response:
        """Cancel what has not gone out."""
        broadcast = finding.get(broadcast_id)
        if broadcast.caller_id != self.key.caller_id:
            raise Forbidden("not_yours", "Only the caller that made a broadcast can cancel it.")
        stop = stopping.withdraw if asks_to_withdraw(self) else stopping.cancel
        stop(broadcast.notification)
        return self.get(request, broadcast_id)


class DeliveriesView(Endpoint):
    scopes = (Scope.SEND,)

    @exports.schema
    def get(self, request: Request, broadcast_id: str) -> HttpResponseBase:
        """Every delivery, as JSON Lines or, by `Accept`, CSV."""
        sent = pages.of_audiences([finding.get(broadcast_id).notification_id])
        return exports.answer(request, sent, f"broadcast-{broadcast_id}")
