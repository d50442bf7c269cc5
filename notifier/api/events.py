"""The routes on which callers report what people did."""

from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api.endpoint import Endpoint
from notifier.models import Engagement, Scope
from notifier.notifications import history
from notifier.people import recipients
from notifier.tracking import engagements, user_events
from notifier.validation import fields, values


class NotificationEvent(fields.Body):
    kind = fields.Choice([Engagement.Kind.OPENED.value, Engagement.Kind.CLICKED.value])


class UserEvent(fields.Body):
    name = fields.Text(values.identifier, help_text="As a campaign's `goal.event` names it.")
    at = fields.Moment(required=False, allow_null=True, help_text="When it happened; now if unset.")


class NotificationEventsView(Endpoint):
    scopes = (Scope.USERS, Scope.SEND)

    @extend_schema(request=NotificationEvent, responses={204: None})
    def post(self, request: Request, notification_id: str) -> Response:
        """Report that a notification was opened or clicked. Only the first of each is kept."""
        kind, record = self.read(NotificationEvent)["kind"], history.get(notification_id)
        occurrence = engagements.Occurrence(
            record.recipient.pk, record.notification.pk, timezone.now()
        )
        engagements.record(Engagement.Kind(kind), [occurrence])
        return Response(status=204)


class UserEventsView(Endpoint):
    scopes = (Scope.USERS, Scope.SEND)

    @extend_schema(request=UserEvent, responses={204: None})
    def post(self, request: Request, user_id: str) -> Response:
        """Report what a user did, for campaigns' goals. A repeat converts nobody twice."""
        event = self.read(UserEvent)
        user_events.report(recipients.get(user_id), **event)
        return Response(status=204)
