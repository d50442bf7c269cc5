"""Sending notifications, and asking what became of them."""

import json
from collections.abc import Sequence
from typing import Any, cast

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest
from drf_spectacular.utils import OpenApiCallback, extend_schema
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api import bodies, paging, problems
from notifier.api.endpoint import Endpoint
from notifier.api.request_spans import TRACEPARENT, RequestSpan
from notifier.channels import ADDRESS_FIELDS, default_for
from notifier.codes import Channel
from notifier.errors import Forbidden, Refusal, TooLarge
from notifier.models import Caller, Scope
from notifier.notifications import (
    attachments,
    documents,
    history,
    intake,
    plans,
    stopping,
)
from notifier.notifications.attachments import Attachment
from notifier.people import recipients
from notifier.providers.base import Attachment as File
from notifier.validation import fields, values
from notifier.validation.storable import check_storable

MAX_BATCH = 1000
MAX_METADATA_BYTES = 2048
# More than `data` and `metadata` can hold. Only attachments make a body large, and they are text.
_MAX_VALUES = 100_000


class To(fields.Body):
    email = fields.Text(values.email, required=False)
    phone = fields.Text(values.phone, required=False)

    def validate(self, attrs: dict[str, str]) -> dict[Channel, str]:
        if not attrs:
            raise ValidationError("Give an email or a phone.")
        return {
            default_for(ADDRESS_FIELDS[name]).channel: address for name, address in attrs.items()
        }


class NewNotification(fields.Body):
    userId = fields.Identifier(source="user_id")
    type = fields.Text(max_length=100)
    data = fields.Object(required=False, allow_null=True)  # type: ignore[assignment]
    idempotencyKey = fields.Identifier(source="idempotency_key")
    sendAt = fields.Moment(source="send_at", required=False, allow_null=True)
    expiresAt = fields.Moment(source="expires_at", required=False, allow_null=True)
    channels = fields.Distinct(
        child=fields.Coded(Channel), allow_empty=False, required=False, allow_null=True
    )
    to = To(required=False, allow_null=True, help_text="An address for this message only.")
    locale = fields.Text(
        values.locale, required=False, allow_null=True, help_text="Instead of the user's own."
    )
    attachments = fields.List(
        child=Attachment(), max_length=attachments.MAX_FILES, required=False, allow_null=True
    )

    metadata = fields.Object(
        required=False, allow_null=True, help_text="Your own, which comes back in callbacks."
    )

    def validate_metadata(self, metadata: dict[str, Any] | None) -> dict[str, Any] | None:
        text = json.dumps(metadata, ensure_ascii=False, separators=(",", ":"))
        if len(text.encode()) > MAX_METADATA_BYTES:
            raise ValidationError(f"May take {MAX_METADATA_BYTES:,} bytes.")
        return metadata

    def validate_attachments(self, files: list[File] | None) -> tuple[File, ...]:
        if attachments.size(files or ()) > attachments.MAX_BYTES:
            raise ValidationError(f"Together they may take {attachments.MAX_BYTES >> 20} MB.")
        ids = [file.content_id for file in files or () if file.content_id]
        if len(set(ids)) < len(ids):
            raise ValidationError("Two of them have the same contentId.")
        return tuple(files or ())


class NewBatch(fields.Body):
    notifications = fields.Items(NewNotification, MAX_BATCH)


class Accepted(fields.Document):
    notificationId = fields.Text()


class BatchResult(fields.Document):
    notificationId = fields.Text(required=False)
    error = problems.Problem(required=False)


class BatchResults(fields.Document):
    results = BatchResult(many=True)


class HistoryQuery(paging.PageQuery):
    since = fields.Moment(default=None)


class CancelQuery(serializers.Serializer):
    withdraw = serializers.BooleanField(default=False, help_text="Also take it out of inboxes.")


class CancelBody(fields.Body):
    withdraw = fields.Flag(required=False, help_text="Also take it out of inboxes.")


def asks_to_withdraw(view: Endpoint) -> bool:
    """Look in both the query and the body, so that no withdrawal passes for a mere cancel."""
    query = view.validate(CancelQuery, view.request.query_params.dict())
    return bool(query["withdraw"] or view.read(CancelBody).get("withdraw"))


_CALLBACK = OpenApiCallback(
    "outcome",
    "{callbackUrl}",
    extend_schema(
        description="Sent to the caller's callback URL, if staff have given it one.",
        request={"application/json": {"$ref": "#/components/schemas/CallbackEvent"}},
        responses={200: None},
    ),
)


def _request(body: dict[str, Any], view: Endpoint, span: RequestSpan) -> plans.Request:
    given = {name: value for name, value in body.items() if value is not None}
    return plans.Request(**given, traceparent=span.traceparent, arrived_at=view.arrived_at)


class NotificationsView(Endpoint):
    scopes = (Scope.SEND,)
    # For attachments, which base64 makes a third larger.
    max_body_bytes = 16 * bodies.MEGABYTE

    @extend_schema(
        parameters=[TRACEPARENT],
        request=NewNotification,
        responses={202: Accepted},
        callbacks=[_CALLBACK],
    )
    def post(self, request: Request) -> Response:
        """Tell a user something. Repeating a call with its `idempotencyKey` is safe."""
        with RequestSpan(self, "/notifications") as span:
            asked = self._read(span)
            [result] = intake.accept(self.key.caller, [asked])
            if isinstance(result, Refusal):
                raise result
            span.note(type=asked.type, notification_id=result)
        return Response(Accepted.serialize(notificationId=result), status=202)

    @classmethod
    def post_together(cls, requests: Sequence[HttpRequest]) -> list[str | Exception]:
        """Do what `post` does for requests with the same key, in one pair of statements.

        Return each one's `notificationId`, or the error that it is to be answered with.
        """
        view, results = cls(), dict[int, str | Exception]()
        asked: dict[int, plans.Request] = {}
        spans: dict[int, RequestSpan] = {}
        for place, request in enumerate(requests):
            try:
                # These checks read only what both kinds of request have.
                view.request = cast(Request, request)
                request.get_host()
                view.perform_authentication(view.request)
                view.check_permissions(view.request)
                view.check_throttles(view.request)
                spans[place] = RequestSpan(view, "/notifications")
                asked[place] = view._read(spans[place])
            except Exception as error:
                results[place] = error
        if asked:
            accepted = _accept_each(view.key.caller, list(asked.values()))
            results |= zip(asked, accepted, strict=True)
        for place, span in spans.items():
            if isinstance(result := results[place], str):
                span.note(type=asked[place].type, notification_id=result)
                span.end()
            else:
                span.end(result)
        return [results[place] for place in range(len(requests))]

    def _read(self, span: RequestSpan) -> plans.Request:
        data = bodies.read_json(self.request, self.max_body_bytes, _MAX_VALUES)
        has_files = isinstance(data, dict) and data.get("attachments")
        if not has_files and bodies.length(self.request) > bodies.MEGABYTE:
            raise TooLarge("too_large", "Without attachments, the body may take 1 MB here.")
        check_storable(data)
        body = fields.shared(NewNotification).run_validation([] if data is None else data)
        return _request(body, self, span)


def _accept_each(caller: Caller, requests: list[plans.Request]) -> list[str | Exception]:
    """Accept requests together or else one by one, so that an error meets only its cause."""
    try:
        return list(intake.accept(caller, requests))
    except Exception as error:
        if len(requests) == 1 or isinstance(error, OperationalError | InterfaceError):
            return [error] * len(requests)
    return [result for request in requests for result in _accept_each(caller, [request])]


class BatchView(Endpoint):
    scopes = (Scope.SEND,)
    max_body_bytes = 16 * bodies.MEGABYTE

    @extend_schema(parameters=[TRACEPARENT], request=NewBatch, responses={202: BatchResults})
    def post(self, request: Request) -> Response:
        """Send up to 1,000 notifications. Each gets an id or an error, in the order given."""
        with RequestSpan(self, "/notifications/batch") as span:
            results = self._accept(self.read(NewBatch, check_items=False)["notifications"], span)
            span.note_batch(results)
        return Response(BatchResults.serialize(results=results), status=202)

    def _accept(self, items: list[Any], span: RequestSpan) -> list[dict[str, Any]]:
        shape, requests, results = NewNotification(), {}, {}
        for index, item in enumerate(items):
            try:
                check_storable(item)
                requests[index] = _request(shape.run_validation(item), self, span)
            except (Refusal, ValidationError) as error:
                results[index] = {"error": problems.describe(error)}
        accepted = intake.accept(self.key.caller, list(requests.values()))
        answers: dict[int, dict[str, Any]] = {
            index: {"notificationId": a} if isinstance(a, str) else {"error": problems.describe(a)}
            for index, a in zip(requests, accepted, strict=True)
        }
        answers |= results
        return [answers[index] for index in range(len(items))]


class NotificationView(Endpoint):
    scopes = (Scope.SEND,)

    @extend_schema(responses=documents.Notification)
    def get(self, request: Request, notification_id: str) -> Response:
        """What has become of a notification."""
        return Response(documents.notification(history.get(notification_id)))

    @extend_schema(parameters=[CancelQuery], responses=documents.Notification)
    def delete(self, request: Request, notification_id: str) -> Response:
        """Cancel what has not gone out."""
        notification = history.get(notification_id).notification
        if notification.caller_id != self.key.caller_id:
            raise Forbidden("not_yours", "Only the caller that made a notification can cancel it.")
        (stopping.withdraw if asks_to_withdraw(self) else stopping.cancel)(notification)
        return self.get(request, notification_id)


class HistoryView(Endpoint):
    scopes = (Scope.USERS, Scope.SEND)

    @extend_schema(parameters=[HistoryQuery], responses=documents.HistoryLine(many=True))
    def get(self, request: Request, user_id: str) -> Response:
        """A user's deliveries, newest first. `limit` counts notifications."""
        given = request.query_params.dict()
        if "since" in given:
            # An offset's + arrives as a space unless the caller escapes it.
            given["since"] = given["since"][:11] + given["since"][11:].replace(" ", "+")
        query = HistoryQuery().run_validation(given)
        recipient, limit = recipients.get(user_id), query.pop("limit")
        ids = history.latest_ids(recipient, limit=limit + 1, **query)
        records = history.records(recipient, ids[:limit])
        lines = [line for record in records for line in documents.history_lines(record)]
        return paging.page(request, lines, next_before=ids[limit - 1] if len(ids) > limit else None)
