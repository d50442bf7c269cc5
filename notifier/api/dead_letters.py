"""A caller's dead letters. Those of reminders and campaigns have no caller, and are the admin's."""

from typing import Any

from django.db.models import Exists, OuterRef
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api import paging
from notifier.api.endpoint import Endpoint
from notifier.codes import Channel, Status
from notifier.delivery_keys import DeliveryKey, public_id, read_reference
from notifier.errors import NotFound
from notifier.models import DeadLetter, Notification, Scope
from notifier.notifications import documents, history
from notifier.sending import dead_letters
from notifier.validation import fields


class Letter(fields.Document):
    deadLetterId = fields.Text(source="reference")
    notificationId = fields.Text(source="public_id")
    userId = fields.Text(source="notification.recipient.user_id")
    type = fields.Text(source="notification.type.key")
    channel = fields.Coded(Channel)
    status = fields.Coded(Status)
    detail = fields.Text(help_text="What the provider last said.")
    createdAt = fields.Moment(source="created_at")
    expiresAt = fields.Moment(
        source="notification.expires_at", help_text="It can be replayed until then."
    )


class Finding(fields.Body):
    arrived = fields.Flag()


class ListView(Endpoint):
    scopes = (Scope.SEND,)

    @extend_schema(parameters=[paging.PageQuery], responses=Letter(many=True))
    def get(self, request: Request) -> Response:
        """This caller's deliveries that ran out of attempts, or whose outcome is unknown."""
        query = paging.PageQuery().run_validation(request.query_params.dict())
        own = Notification.objects.filter(caller=self.key.caller_id)
        letters = DeadLetter.objects.filter(Exists(own.filter(pk=OuterRef("notification_id"))))
        if query["before"] is not None:
            letters = letters.filter(pk__lt=query["before"])
        found = list(letters.order_by("-id")[: query["limit"] + 1])
        shown = found[: query["limit"]]
        about = own.select_related("type", "recipient").in_bulk({s.notification_id for s in shown})
        items = [
            _document(s, about[s.notification_id]) for s in shown if s.notification_id in about
        ]
        return paging.page(request, items, next_before=shown[-1].pk if found != shown else None)


class _LetterEndpoint(Endpoint):
    scopes = (Scope.SEND,)

    def find(self, dead_letter_id: str) -> DeliveryKey:
        own = Notification.objects.filter(caller=self.key.caller_id)
        located = read_reference(dead_letter_id)
        if located and own.filter(pk=located[0].notification).exists():
            return located[0]
        raise NotFound("unknown_dead_letter", "No dead letter has this id.", field="deadLetterId")


class LetterView(_LetterEndpoint):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, dead_letter_id: str) -> Response:
        """Take a dead letter off the list. Its delivery keeps its status."""
        dead_letters.discard(self.find(dead_letter_id), author=self.author)
        return Response(status=204)


class ReplayView(_LetterEndpoint):
    @extend_schema(request=None, responses={202: documents.Notification})
    def post(self, request: Request, dead_letter_id: str) -> Response:
        """Send it again, unless it has expired or the user has opted out since."""
        key = self.find(dead_letter_id)
        dead_letters.replay(key, author=self.author)
        return Response(_notification(key), status=202)


class SettleView(_LetterEndpoint):
    @extend_schema(request=Finding, responses=documents.Notification)
    def post(self, request: Request, dead_letter_id: str) -> Response:
        """Say whether a message whose outcome is unknown arrived."""
        key, finding = self.find(dead_letter_id), self.read(Finding)
        dead_letters.settle_unknown(key, arrived=finding["arrived"], author=self.author)
        return Response(_notification(key))


def _document(letter: DeadLetter, notification: Notification) -> dict[str, Any]:
    return Letter.serialize(
        letter,
        notification=notification,
        reference=letter.key.reference(0),
        public_id=public_id(letter.notification_id, letter.recipient_id),
    )


def _notification(key: DeliveryKey) -> dict[str, Any]:
    return documents.notification(history.get(public_id(key.notification, key.recipient)))


urlpatterns = [
    path("dead-letters", ListView.as_view()),
    path("dead-letters/<str:dead_letter_id>", LetterView.as_view()),
    path("dead-letters/<str:dead_letter_id>/replay", ReplayView.as_view()),
    path("dead-letters/<str:dead_letter_id>/settle", SettleView.as_view()),
]
