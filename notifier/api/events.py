"""The routes on which callers report what people did."""

from typing import Any, ClassVar

from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api import bodies, problems
from notifier.api.endpoint import Endpoint
from notifier.api.request_spans import TRACEPARENT, RequestSpan
from notifier.errors import Refusal
from notifier.models import Engagement, Scope
from notifier.notifications import data_check, history
from notifier.tracking import engagements, user_events
from notifier.validation import fields, values
from notifier.validation.storable import check_storable

MAX_BATCH = 1000


class NotificationEvent(fields.Body):
    kind = fields.Choice([Engagement.Kind.OPENED.value, Engagement.Kind.CLICKED.value])


class UserEvent(fields.Body):
    name = fields.Text(values.identifier, help_text="As a trigger or a campaign's goal names it.")
    at = fields.Moment(required=False, allow_null=True, help_text="When it happened; now if unset.")
    data = fields.Object(  # type: ignore[assignment]
        required=False, allow_null=True, help_text="For the templates of the types it triggers."
    )

    def validate_data(self, data: dict[str, Any] | None) -> dict[str, Any] | None:
        if data:
            data_check.check_size(data)
        return data


class BatchedEvent(UserEvent):
    userId = fields.Identifier(source="user_id")


class EventBatch(fields.Body):
    events = fields.Items(BatchedEvent, MAX_BATCH)


class EventResult(fields.Document):
    error = problems.Problem(required=False)


class EventResults(fields.Document):
    results = EventResult(many=True)


class NotificationEventsView(Endpoint):
    scopes: ClassVar[tuple[Scope, ...]] = (Scope.USERS, Scope.SEND)

    @extend_schema(request=NotificationEvent, responses={204: None})
    def post(self, request: Request, notification_id: str) -> Response:
        """Report that a notification was opened or clicked. Only the first of each is kept."""
        kind, record = self.read(NotificationEvent)["kind"], self.find(notification_id)
        occurrence = engagements.Occurrence(
            record.recipient.pk, record.notification.pk, timezone.now()
        )
        engagements.record(Engagement.Kind(kind), [occurrence])
        return Response(status=204)

    def find(self, notification_id: str) -> history.Record:
        return history.get(notification_id)


class UserEventsView(Endpoint):
    scopes = (Scope.USERS, Scope.SEND)

    @extend_schema(parameters=[TRACEPARENT], request=UserEvent, responses={204: None})
    def post(self, request: Request, user_id: str) -> Response:
        """Report what a user did, for triggers and goals. A repeat with its `at` does nothing."""
        with RequestSpan(self, "/users/{userId}/events") as span:
            body = self.read(UserEvent)
            report = user_events.Report(user_id, **body, traceparent=span.traceparent)
            [refusal] = user_events.report([report])
            if refusal:
                raise refusal
        return Response(status=204)


class EventBatchView(Endpoint):
    scopes = (Scope.USERS, Scope.SEND)
    max_body_bytes = 4 * bodies.MEGABYTE

    @extend_schema(parameters=[TRACEPARENT], request=EventBatch, responses={202: EventResults})
    def post(self, request: Request) -> Response:
        """Report up to 1,000 events. Each gets an empty result or an error, in the order given."""
        with RequestSpan(self, "/events/batch") as span:
            results = self._report(self.read(EventBatch, check_items=False)["events"], span)
            span.note_batch(results)
        return Response(EventResults.serialize(results=results), status=202)

    def _report(self, items: list[Any], span: RequestSpan) -> list[dict[str, Any]]:
        shape, reports = fields.shared(BatchedEvent), {}
        errors: dict[int, Refusal | ValidationError | None] = {}
        for place, item in enumerate(items):
            try:
                check_storable(item)
                body = shape.run_validation(item)
                reports[place] = user_events.Report(**body, traceparent=span.traceparent)
            except (Refusal, ValidationError) as error:
                errors[place] = error
        errors |= zip(reports, user_events.report(list(reports.values())), strict=True)
        return [
            {"error": problems.describe(fault)} if (fault := errors[place]) else {}
            for place in range(len(items))
        ]
