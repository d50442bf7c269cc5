"""A person as JSON."""

import copy
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from notifier import channels
from notifier.channels import push, push_subscriptions
from notifier.codes import AddressKind, AddressState, Channel
from notifier.models import Address, Recipient
from notifier.models.consent import EVERY_CHANNEL
from notifier.people import blocks, hashes, preferences, quiet_hours, replies, suppressions
from notifier.validation import fields, values

# How to read what an app holds about a person, by its name in their document.
USER_SECTIONS: dict[str, Callable[[Recipient], Any]] = {}
_SECTION_SHAPES: dict[str, serializers.Field] = {}


def add_section(name: str, shape: serializers.Field, read: Callable[[Recipient], Any]) -> None:
    """Add an app's data to a person's document and export. Call it in `AppConfig.ready()`."""
    USER_SECTIONS[name], _SECTION_SHAPES[name] = read, shape


class QuietHours(fields.Body):
    start = fields.Clock()
    end = fields.Clock()


@extend_schema_field(
    {
        "type": "object",
        "properties": {
            "endpoint": {"type": "string", "maxLength": push_subscriptions.MAX_ENDPOINT_LENGTH},
            "keys": {
                "type": "object",
                "properties": {"p256dh": {"type": "string"}, "auth": {"type": "string"}},
                "required": ["p256dh", "auth"],
            },
        },
        "required": ["endpoint", "keys"],
    }
)
class Subscription(serializers.Field):
    def to_internal_value(self, data: Any) -> push_subscriptions.Subscription:
        try:
            return push_subscriptions.parse(data)
        except ValueError as error:
            raise ValidationError(str(error)) from None


class Device(fields.Body):
    token = fields.Text(
        values.push_token,
        source="value",
        required=False,
        help_text="A `webpush` device is registered without one, and gets its endpoint as one.",
    )
    platform = fields.Choice(values.PLATFORMS)
    subscription = Subscription(
        required=False, write_only=True, help_text="For `webpush`: the browser's own JSON."
    )
    app = fields.Text(values.identifier, required=False, allow_null=True)
    registeredAt = fields.Moment(source="registered_at", read_only=True)

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments of `recipients.register_device`."""
        platform, token, keys = given["platform"], given.get("value"), None
        if platform == push.WEB_PUSH:
            if "subscription" not in given:
                raise ValidationError({"subscription": "A webpush device needs one."}, "required")
            if token:
                raise ValidationError({"token": "A webpush device has only a subscription."})
            token, keys = given["subscription"]
        elif "subscription" in given:
            raise ValidationError({"platform": "Must be webpush for a subscription."})
        elif not token:
            raise ValidationError({"token": "This field is required."}, "required")
        return {"token": token, "platform": platform, "app": given.get("app") or "", "keys": keys}


class OtherAddress(fields.Document):
    channel = fields.Coded(Channel, source="default_channel")
    address = fields.Text(source="value")
    state = fields.Coded(AddressState)


class AnyChannel(fields.Choice):
    """A channel, or `*` for all of them."""

    _NUMBERS = {channel.code: channel.value for channel in Channel} | {"*": EVERY_CHANNEL}

    def __init__(self, **options: Any) -> None:
        super().__init__(list(self._NUMBERS), **options)

    def to_internal_value(self, data: Any) -> Any:
        return self._NUMBERS[super().to_internal_value(data)]

    def to_representation(self, value: Any) -> Any:
        return "*" if value == EVERY_CHANNEL else Channel(value).code


class Preference(fields.Document):
    type = fields.Text(source="type.key")
    category = fields.Text(source="type.category", allow_null=True)
    channel = fields.Coded(Channel)
    enabled = fields.Flag()
    mandatory = fields.Flag(source="type.mandatory")


class PreferenceChange(fields.Document):
    type = fields.Text(source="type_key")
    channel = AnyChannel()
    enabled = fields.Flag()
    changedAt = fields.Moment(source="changed_at")
    source = fields.Text()  # type: ignore[assignment]
    evidence = fields.Object(allow_null=True)


class Block(fields.Document):
    category = fields.Text()
    reason = fields.Text(allow_null=True)
    until = fields.Moment(allow_null=True)
    source = fields.Text()  # type: ignore[assignment]
    createdAt = fields.Moment(source="created_at")
    address = fields.Text(
        allow_null=True, help_text="For another user's block, the one address that it covers here."
    )


class Reply(fields.Document):
    number = fields.Text()
    text = fields.Text()
    effect = fields.Choice(["stop", "start"], allow_null=True)
    receivedAt = fields.Moment(source="created_at")


class Suppression(fields.Document):
    address = fields.Text()
    cause = fields.Text()
    createdAt = fields.Moment(source="created_at")


class ChannelSuppression(Suppression):
    channel = fields.Coded(Channel)


class User(fields.Document):
    userId = fields.Text(source="user_id")
    email = fields.Text(source="email.value", allow_null=True)
    emailVerified = fields.Flag(source="email.verified")
    phone = fields.Text(source="phone.value", allow_null=True)
    phoneVerified = fields.Flag(source="phone.verified")
    locale = fields.Text(allow_null=True)
    timezone = fields.Text(allow_null=True)
    quietHours = QuietHours(source="quiet_hours", allow_null=True)
    attributes = fields.Object()
    devices = Device(many=True)
    otherAddresses = OtherAddress(source="other_addresses", many=True)
    preferences = Preference(many=True)
    preferenceChanges = PreferenceChange(source="changes", many=True)
    blocks = Block(many=True)
    suppressions = ChannelSuppression(many=True)
    replies = Reply(many=True)
    createdAt = fields.Moment(source="created_at")

    def get_fields(self) -> dict[str, serializers.Field]:
        added = {name: serializers.JSONField() for name in USER_SECTIONS}
        return super().get_fields() | added | copy.deepcopy(_SECTION_SHAPES)


class _Suppressed(NamedTuple):
    address: str
    channel: int
    cause: str
    created_at: datetime


def user(recipient: Recipient) -> dict[str, Any]:
    """Return everything held about a person, apart from their notifications."""
    addresses = list(recipient.addresses.order_by("id"))
    active = [address for address in addresses if address.state == AddressState.ACTIVE]
    by_kind = {address.kind: address for address in active}
    by_digest = {hashes.of_address(address.value): address.value for address in addresses}
    start, end = recipient.quiet_start, recipient.quiet_end
    return User.serialize(
        recipient,
        **{
            name: by_kind.get(kind) or Address(verified=False)
            for name, kind in channels.ADDRESS_FIELDS.items()
        },
        quiet_hours=quiet_hours.QuietHours(start, end) if start and end else None,
        devices=[address for address in active if address.kind == AddressKind.DEVICE],
        other_addresses=[a for a in addresses if a.state != AddressState.ACTIVE],
        preferences=preferences.Stored(recipient).in_effect(),
        blocks=blocks.of_person(recipient),
        replies=replies.from_numbers(a.value for a in addresses if a.kind == AddressKind.PHONE),
        changes=recipient.preference_changes.order_by("-id"),
        suppressions=[
            _Suppressed(by_digest[row.digest], row.channel, row.cause, row.created_at)
            for row in suppressions.covering(by_digest.values())
        ],
        **{name: read(recipient) for name, read in USER_SECTIONS.items()},
    )


def device(address: Address) -> dict[str, Any]:
    return Device.serialize(address)


def preferences_in_effect(recipient: Recipient) -> list[dict[str, Any]]:
    return [Preference.serialize(value) for value in preferences.Stored(recipient).in_effect()]
