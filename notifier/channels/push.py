"""Notifications to a person's devices."""

import orjson

from notifier.channels.content import Content
from notifier.channels.spec import ChannelSpec, Format, Part, SizeLimit
from notifier.codes import Channel

# Providers allow 4,096 bytes, their own keys included.
MAX_BYTES = 3900

# FCM keeps these for itself, and APNs keeps `aps`.
_RESERVED_KEYS = ("from", "message_type", "notification", "collapse_key", "aps")
_RESERVED_PREFIXES = ("google", "gcm")


def _check_data_key(key: str) -> None:
    if not key or key.lower() in _RESERVED_KEYS or key.lower().startswith(_RESERVED_PREFIXES):
        raise ValueError("Push providers reserve this key.")


def _bytes(content: Content) -> int:
    return len(orjson.dumps([content.title, content.body, content.data]))


SPEC = ChannelSpec(
    channel=Channel.PUSH,
    parts=(
        Part("title", "Push title", rows=1, max_length=10_000, may_be_blank=True),
        Part("body", "Push body", rows=3, max_length=10_000),
        Part(
            "data",
            "Data for the app (optional): name = value, one a line",
            rows=2,
            max_length=4000,
            format=Format.PAIRS,
            required=False,
            may_be_blank=True,
            check_name=_check_data_key,
        ),
    ),
    size_limit=SizeLimit(MAX_BYTES, "bytes", _bytes),
    takes_bursts=True,
    has_devices=True,
    address_noun="device",
    plural_noun="pushes",
    public_name="app notification",
)
