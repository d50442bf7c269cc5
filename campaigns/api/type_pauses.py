"""Pauses a whole type, such as a digest that arrives through the batch route."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api.endpoint import Endpoint
from notifier.codes import Priority
from notifier.errors import Forbidden, NotFound
from notifier.models import NotificationType, Scope
from notifier.notifications import stopping
from notifier.validation import fields


class TypePause(fields.Document):
    key = serializers.CharField()
    paused = serializers.BooleanField()


class _TypePauseEndpoint(Endpoint):
    scopes = (Scope.TYPES, Scope.CAMPAIGNS)

    def _set(self, key: str, paused: bool) -> Response:
        self.read(fields.Body)
        type = NotificationType.objects.filter(key=key).first()
        if type is None:
            raise NotFound("unknown_type", "No type has this key.", field="key")
        if type.priority != Priority.BULK and Scope.TYPES not in self.key.scopes:
            raise Forbidden("missing_scope", "Without the `types` scope, only bulk types.")
        stopping.set_type_paused(type, paused, author=self.author)
        return Response(TypePause.serialize(key=key, paused=paused))


class PauseTypeView(_TypePauseEndpoint):
    @extend_schema(request=None, responses=TypePause)
    def post(self, request: Request, key: str) -> Response:
        """Hold everything of this type. New notifications are accepted, and wait or expire."""
        return self._set(key, True)


class ResumeTypeView(_TypePauseEndpoint):
    @extend_schema(request=None, responses=TypePause)
    def post(self, request: Request, key: str) -> Response:
        """Send what the pause has held, unless it has expired."""
        return self._set(key, False)
