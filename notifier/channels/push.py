"""Notifications to a person's devices."""

import re
from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext_lazy

from notifier.channels import push_payloads
from notifier.channels.spec import ChannelSpec, Format, Part, Pool, SizeLimit, extra, one_line
from notifier.codes import AddressKind, Channel, Priority

MAX_BADGE = 2**31 - 1
# The platform of a browser's FCM token, which looks the same as a phone's.
FCM_WEB = "fcm_web"
# The platform of a browser's own subscription, whose endpoint serves as its token.
WEB_PUSH = "webpush"
BROWSERS = (FCM_WEB, WEB_PUSH)

# FCM keeps these for itself, and APNs keeps `aps`.
_RESERVED_KEYS = ("from", "message_type", "notification", "collapse_key", "aps")
_RESERVED_PREFIXES = ("google", "gcm")

# The fields of each object in FCM's message. It refuses a push that has any other.
FCM_FIELDS = {
    "": """android android_v2 apns condition data fcm_options fid name notification token topic
        webpush""",
    "android": """bandwidth_constrained_ok collapse_key data direct_boot_ok fcm_options notification
        priority restricted_package_name restricted_satellite_ok ttl""",
    "android.fcm_options": "analytics_label",
    "android.notification": """body body_loc_args body_loc_key bypass_proxy_notification channel_id
        click_action color default_light_settings default_sound default_vibrate_timings event_time
        icon image light_settings local_only notification_count notification_priority proxy sound
        sticky tag ticker title title_loc_args title_loc_key vibrate_timings visibility""",
    "android.notification.light_settings": "color light_off_duration light_on_duration",
    "apns": "fcm_options headers live_activity_token payload",
    "apns.fcm_options": "analytics_label image",
    "fcm_options": "analytics_label",
    "notification": "body image title",
    "webpush": "data fcm_options headers notification",
    "webpush.fcm_options": "analytics_label link",
}


def issuer(platform: str) -> str:
    """Return the platform of the accounts that carry a device's pushes."""
    return "fcm" if platform == FCM_WEB else platform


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
    if unknown := next(_unknown_fields(fields), ""):
        raise ValueError(f"part has `{unknown}`, which is no field of FCM's message")


def _unknown_fields(fields: dict[str, Any], path: str = "") -> Iterator[str]:
    for given, value in fields.items():
        name = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", given)
        if name not in FCM_FIELDS[path].split():
            yield f"{path}.{given}".lstrip(".")
        elif isinstance(value, dict) and (inner := f"{path}.{name}".lstrip(".")) in FCM_FIELDS:
            yield from _unknown_fields(value, inner)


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
        Part(
            "title", "Push title", rows=1, max_length=10_000, may_be_blank=True, unless=("silent",)
        ),
        Part("body", "Push body", rows=3, max_length=10_000, unless=("silent",)),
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
    wakes_people=True,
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
