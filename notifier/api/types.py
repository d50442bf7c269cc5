"""Notification types."""

from typing import Any

from django.db import transaction
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api import bodies, versions
from notifier.api.endpoint import Endpoint
from notifier.api.templates import ByLocale, Templates
from notifier.codes import Channel, Priority
from notifier.errors import NotFound
from notifier.models import NotificationType, Scope
from notifier.notifications import type_previews
from notifier.notifications.digests.rules import DigestRule
from notifier.notifications.triggers.rules import TriggerRule
from notifier.templating import notification_types
from notifier.validation import fields, values
from notifier.validation.countries import country_code

MAX_LIMITS = 10


def _within(source: str) -> dict[str, Any]:
    least, most = notification_types.RANGES[source]
    return {"source": source, "min_value": least, "max_value": most}


class _Group(fields.Body):
    # Some of a type's own columns, shown as one object. It is null if the first is.

    def get_attribute(self, instance: NotificationType) -> NotificationType | None:
        first = next(iter(self.fields.values()))
        return instance if first.get_attribute(instance) else None


class Fallback(_Group):
    channel = fields.Coded(Channel, source="fallback_channel")
    afterSeconds = fields.Whole(**_within("fallback_after_seconds"))


class Cap(_Group):
    count = fields.Whole(**_within("cap_count"))
    perSeconds = fields.Whole(**_within("cap_seconds"))


class Limit(fields.Body):
    per = fields.Choice(["address", "prefix", "country"])
    count = fields.Whole(min_value=1, max_value=1_000_000_000)
    perSeconds = fields.Whole(min_value=1, max_value=notification_types.RANGES["cap_seconds"][1])
    countries = fields.Distinct(
        child=fields.Text(country_code),
        allow_empty=False,
        required=False,
        help_text="It then counts only the numbers of these, such as `IN`.",
    )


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
    category = fields.Text(
        max_length=100,
        required=False,
        allow_null=True,
        help_text="Its choices and blocks cover the type. For bulk, `marketing` by default.",
    )
    mandatory = fields.Flag(required=False)
    defaultEnabled = fields.Flag(source="default_enabled", required=False)
    secret = fields.Flag(required=False)
    cap = Cap(required=False, allow_null=True)
    limits = fields.List(
        child=Limit(),
        max_length=MAX_LIMITS,
        required=False,
        help_text="Left out, a critical type that goes to a phone gets the default ones.",
    )
    labels = ByLocale(
        child=fields.Text(values.label, max_length=200),
        required=False,
        help_text="Its name on the preference page, by locale.",
    )
    hidden = fields.Flag(
        required=False,
        help_text="Leaves it off the preference page.",
    )
    quietHours = fields.Flag(
        source="quiet_hours",
        required=False,
        help_text="False lets a bulk type go out in people's quiet hours.",
    )
    digest = DigestRule(
        required=False,
        allow_null=True,
        help_text="Gathers a person's notifications into one, with `items` and `count`.",
    )
    trigger = TriggerRule(
        required=False,
        allow_null=True,
        help_text="A user's event schedules the type for them, with the event's `data`.",
    )
    # A type that was read can be sent back as it is; these are then ignored.
    key = serializers.CharField(read_only=True)
    version = serializers.IntegerField(source="template_version.version", default=0, read_only=True)
    paused = serializers.BooleanField(read_only=True)


class TypeSummary(fields.Document):
    key = fields.Text()
    priority = fields.Coded(Priority)
    channels = serializers.ListField(child=fields.Coded(Channel))
    category = fields.Text(allow_null=True)
    mandatory = fields.Flag()
    defaultEnabled = fields.Flag(source="default_enabled")
    labels = serializers.DictField(
        child=fields.Text(),
    )
    hidden = fields.Flag()
    version = serializers.IntegerField(source="template_version.version", default=0)
    paused = fields.Flag()


class NewTypePreview(fields.Body):
    userId = fields.Identifier(source="user_id", required=False)
    locale = fields.Text(values.locale, required=False)
    data = fields.Object(default=dict)  # type: ignore[assignment]


class TypePreview(fields.Document):
    channel = fields.Coded(Channel)
    locale = fields.Text(help_text="That of the template which was chosen.")
    content = serializers.DictField(allow_null=True, help_text="The channel's parts, rendered.")
    segments = fields.Whole(allow_null=True)
    forcingUnicode = serializers.ListField(
        child=fields.Text(),
        source="forcing_unicode",
        help_text="The characters that shorten an SMS segment from 160 to 70.",
    )
    error = fields.Text(allow_null=True)


class TypePreviews(fields.Document):
    previews = TypePreview(many=True)


def _find(key: str) -> NotificationType:
    type = NotificationType.objects.filter(key=key).first()
    if type is None:
        raise NotFound("unknown_type", "No type has this key.", field="key")
    return type


class TypesView(Endpoint):
    scopes = (Scope.TYPES,)

    @extend_schema(operation_id="types_list", responses=TypeSummary(many=True))
    def get(self, request: Request) -> Response:
        """Every type, by key, without its templates."""
        types = NotificationType.objects.select_related("template_version").order_by("key")
        return Response([TypeSummary.serialize(type) for type in types])


class TypePreviewView(Endpoint):
    scopes = (Scope.TYPES,)

    @extend_schema(request=NewTypePreview, responses=TypePreviews)
    def post(self, request: Request, key: str) -> Response:
        """Render a type's templates with this data, and send nothing."""
        previews = list(type_previews.render_previews(_find(key), **self.read(NewTypePreview)))
        return Response(TypePreviews.serialize(previews=previews))


class TypeView(Endpoint):
    scopes = (Scope.TYPES,)
    max_body_bytes = 8 * bodies.MEGABYTE

    @extend_schema(responses=Type)
    def get(self, request: Request, key: str) -> Response:
        """A type's policy and current templates."""
        return versions.answer(Type.serialize(_find(key)))

    @extend_schema(request=Type, responses=Type, parameters=[versions.IF_MATCH])
    def put(self, request: Request, key: str) -> Response:
        """Create or replace a type. Changed templates become a new version."""
        policy = self.read(Type)
        with transaction.atomic():
            stored = NotificationType.objects.select_for_update(no_key=True).filter(key=key).first()
            versions.check(request, Type.serialize(stored) if stored else None)
            return versions.answer(Type.serialize(save(key, policy, author=self.author)))


def save(key: str, policy: dict[str, Any], *, author: str) -> NotificationType:
    """Save a type from the data that the `Type` serializer has validated."""
    groups = ("fallback", "cap")
    flat = {name: value for name, value in policy.items() if name not in groups}
    for group in groups:
        flat |= policy.get(group) or {}
    if "category" in flat:
        flat["category"] = flat["category"] or ""
    return notification_types.save(key, author=author, **flat)
