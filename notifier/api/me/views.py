"""The routes that a backend has under `/users/{id}`, for the token's person, and the stream."""

from django.http import StreamingHttpResponse
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.request import Request

from notifier.api import events, inbox, users
from notifier.api.me.endpoint import MeEndpoint
from notifier.api.user_tokens import UserToken
from notifier.notifications import history


class InboxView(MeEndpoint, inbox.InboxView):
    pass


class UnreadView(MeEndpoint, inbox.UnreadView):
    pass


class ReadView(MeEndpoint, inbox.ReadView):
    pass


class ArchiveView(MeEndpoint, inbox.ArchiveView):
    pass


class DevicesView(MeEndpoint, users.DevicesView):
    pass


class DeviceView(MeEndpoint, users.DeviceView):
    pass


class NotificationEventsView(MeEndpoint, events.NotificationEventsView):
    def find(self, notification_id: str) -> history.Record:
        return history.get(notification_id, owner=self.recipient)


class UnreadEvents(StreamingHttpResponse):
    """The head of a stream. The site's event loop writes its events, so it holds no thread."""

    def __init__(self, token: UserToken) -> None:
        # Proxies must neither gather the events nor compress them.
        headers = {"Cache-Control": "no-store, no-transform", "X-Accel-Buffering": "no"}
        super().__init__((), content_type="text/event-stream", headers=headers)
        self.token = token


class StreamView(MeEndpoint):
    @extend_schema(responses={(200, "text/event-stream"): OpenApiResponse(str, "The events.")})
    def get(self, request: Request) -> UnreadEvents:
        """Server-Sent Events named `unread`, with `{count}`: at once, and on each change."""
        return UnreadEvents(self.token)
