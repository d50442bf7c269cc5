"""Notification types."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from notifier import notification_types, wordings
from notifier.api import bodies, fields
from notifier.api.endpoint import Endpoint
from notifier.api.templates import Templates
from notifier.codes import Channel, Priority
from notifier.errors import NotFound
from notifier.models import NotificationType, Scope


def _within(source: str) -> dict[str, Any]:
    least, most = notification_types.RANGES[source]
    return {"source": source, "min_value": least, "max_value": most}


class Fallback(fields.Body):
    channel = fields.Coded(Channel, source="fallback_channel")
    afterSeconds = fields.Whole(**_within("fallback_after_seconds"))


class Cap(fields.Body):
    count = fields.Whole(**_within("cap_count"))
    perSeconds = fields.Whole(**_within("cap_seconds"))


class Type(fields.Body):
    priority = fields.Coded(Priority)
    channels = fields.Distinct(child=fields.Coded(Channel), allow_empty=False)
    templates = Templates()
    channelMode = fields.Choice(
        NotificationType.ChannelMode.values, source="channel_mode", required=False
    )
    ttlSeconds = fields.Whole(**_within("ttl_seconds"), required=False)
    maxAttempts = fields.Whole(**_within("max_attempts"), required=False)
    retrySeconds = fields.Number(**_within("retry_seconds"), required=False)
    fallback = Fallback(required=False, allow_null=True)
    onUnknown = fields.Choice(
        NotificationType.OnUnknown.values, source="on_unknown", required=False
    )
    mandatory = fields.Flag(required=False)
    defaultEnabled = fields.Flag(source="default_enabled", required=False)
    secret = fields.Flag(required=False)
    cap = Cap(required=False, allow_null=True)
    # A type that was read can be sent back as it is; these are then ignored.
    key = serializers.CharField(read_only=True)
    version = serializers.IntegerField(read_only=True)
    paused = serializers.BooleanField(read_only=True)


class TypeView(Endpoint):
    scopes = (Scope.TYPES,)
    max_body_bytes = 8 * bodies.MEGABYTE

    @extend_schema(responses=Type)
    def get(self, request: Request, key: str) -> Response:
        """A type's policy and current templates."""
        type = NotificationType.objects.filter(key=key).first()
        if type is None:
            raise NotFound("unknown_type", "No type has this key.", field="key")
        return Response(_document(type))

    @extend_schema(request=Type, responses=Type)
    def put(self, request: Request, key: str) -> Response:
        """Create or replace a type. Changed templates become a new version."""
        policy = self.read(Type)
        for group in ("fallback", "cap"):
            policy |= policy.pop(group, None) or {}
        return Response(_document(notification_types.save(key, author=self.author, **policy)))


def _document(type: NotificationType) -> dict[str, Any]:
    fallback = cap = None
    if type.fallback_channel:
        channel = Channel(type.fallback_channel).code
        fallback = {"channel": channel, "afterSeconds": type.fallback_after_seconds}
    if type.cap_count:
        cap = {"count": type.cap_count, "perSeconds": type.cap_seconds}
    return {
        "key": type.key,
        "priority": Priority(type.priority).code,
        "channels": [Channel(channel).code for channel in type.channels],
        "channelMode": type.channel_mode,
        "ttlSeconds": type.ttl_seconds,
        "maxAttempts": type.max_attempts,
        "retrySeconds": type.retry_seconds,
        "fallback": fallback,
        "onUnknown": type.on_unknown,
        "mandatory": type.mandatory,
        "defaultEnabled": type.default_enabled,
        "secret": type.secret,
        "cap": cap,
        "paused": type.paused,
        "version": type.wording.version if type.wording else 0,
        "templates": wordings.as_templates(type.wording),
    }
