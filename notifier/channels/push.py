"""Notifications to a person's devices."""

from typing import Any

from django.utils.translation import gettext_lazy

from notifier.channels import push_payloads
from notifier.channels.spec import ChannelSpec, Format, Part, Pool, SizeLimit, extra, one_line
from notifier.codes import AddressKind, Channel, Priority

MAX_BADGE = 2**31 - 1

# FCM keeps these for itself, and APNs keeps `aps`.
_RESERVED_KEYS = ("from", "message_type", "notification", "collapse_key", "aps")
_RESERVED_PREFIXES = ("google", "gcm")


def _check_data_key(key: str) -> None:
    if not key or key.lower() in _RESERVED_KEYS or key.lower().startswith(_RESERVED_PREFIXES):
        raise ValueError("Push providers reserve this key.")


def _check_image(source: str) -> None:
    start = source.lstrip().partition("{")[0].lower()
    if not (start.startswith("https://") or "https://".startswith(start)):
        raise ValueError("must be an address that starts with https://")


def _check_fcm(fields: dict[str, Any]) -> None:
    if "message" in fields:
        raise ValueError("part is merged into FCM's `message`. Leave out that outer key")
    data = fields.get("data") or {}
    if not isinstance(data, dict) or not all(isinstance(value, str) for value in data.values()):
        raise ValueError("part's `data` must be an object of strings. Put each value in quotes")


def _check_apns(fields: dict[str, Any]) -> None:
    payload, headers = fields.get("payload"), fields.get("headers")
    # An app may have keys of its own by these names.
    if (isinstance(payload, dict) and "aps" in payload) or (
        isinstance(headers, dict) and any(name.lower().startswith("apns-") for name in headers)
    ):
        raise ValueError(
            'part is the payload itself, as in {"aps": {"category": "ORDER"}}. '
            "FCM's `headers` and `payload` belong in `fcm.apns`"
        )


def _badge(rendered: int | str) -> int | None:
    if not (text := str(rendered).strip()):
        return None
    if not (text.isascii() and text.isdigit() and len(text) <= 10 and int(text) <= MAX_BADGE):
        raise ValueError("must be a whole number, 0 or more")
    return int(text)


SPEC = ChannelSpec(
    channel=Channel.PUSH,
    parts=(
        Part("title", "Push title", rows=1, max_length=10_000, may_be_blank=True, unless="silent"),
        Part("body", "Push body", rows=3, max_length=10_000, unless="silent"),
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
        extra("image", "Image: its https address", check=_check_image, finish=one_line),
        extra("url", "Link that a tap opens", finish=one_line),
        extra(
            "sound", "Sound: default, none, or a file's name", blank_word="none", finish=one_line
        ),
        extra("badge", "Badge: the number on the app's icon", format=Format.WHOLE, finish=_badge),
        extra(
            "collapseKey",
            "Collapse key: a push replaces an earlier one with the same key",
            field="collapse_key",
            finish=one_line,
        ),
        extra("silent", "Silent: the app gets the data, and nothing is shown", format=Format.FLAG),
        extra(
            "fcm",
            "More fields of FCM's message, as JSON",
            10_000,
            2,
            format=Format.JSON,
            check=_check_fcm,
        ),
        extra(
            "apns",
            "More fields of Apple's payload, as JSON",
            10_000,
            2,
            format=Format.JSON,
            check=_check_apns,
        ),
    ),
    size_limit=SizeLimit(push_payloads.MAX_BYTES, "bytes", push_payloads.size),
    takes_bursts=True,
    address_kind=AddressKind.DEVICE,
    pools={
        Priority.CRITICAL: Pool(2),
        Priority.TRANSACTIONAL: Pool(3, niceness=5),
        Priority.BULK: Pool(3, niceness=10),
    },
    address_noun="device",
    plural_noun="pushes",
    public_name=gettext_lazy("app notification"),
)
