"""A push as Google, Apple and browsers take it, and its size."""

import hashlib
import re
from typing import Any, NamedTuple

import orjson

from notifier.channels.content import Content

# Providers allow 4,096 bytes, and FCM adds keys of its own on the way to Apple.
MAX_BYTES = 3950
# Google keeps a push no longer, and refuses a longer life.
MAX_TTL_SECONDS = 28 * 86_400
# The fields of FCM's message that each concern one kind of device.
PLATFORMS = ("android", "apns", "webpush")

_ADDRESS_FIELDS = ("token", "fid", "topic", "condition")
# FCM takes a field in either spelling, but not in both at once.
_OUR_SPELLINGS = {
    "collapseKey": "collapse_key",
    "notificationCount": "notification_count",
    "fcmOptions": "fcm_options",
}


class Handling(NamedTuple):
    """The settings of a push that come from its type and notification, not its template."""

    urgent: bool
    # For a push whose template gives no collapse key.
    collapse_id: str
    expires_at: int
    # Apple reads the moment, and the others this.
    seconds_left: int = 0


def _is_plain(content: Content) -> bool:
    """Return whether a push has only a title, a body and data."""
    return (content.sound is None and content.badge is None) and not (
        content.image
        or content.url
        or content.collapse_key
        or content.silent
        or content.fcm
        or content.apns
    )


def size(content: Content) -> int:
    """Return the bytes of the largest payload that FCM or APNs would carry."""
    payloads: list[Any] = [apple_payload(content, urgent=True)]
    if not _is_plain(content):
        message = fcm_message(content, Handling(True, "", 0))
        for platform in PLATFORMS:
            own = [fields for name, fields in message[platform].items() if name != "headers"]
            payloads.append([message.get("notification"), message["data"], *own])
    return max(len(orjson.dumps(payload)) for payload in payloads)


def apple_payload(content: Content, *, urgent: bool) -> dict[str, Any]:
    payload: dict[str, Any] = {**_data(content), "aps": _aps(content, urgent)}
    if not content.silent:
        payload["aps"]["alert"] = {"title": content.title, "body": content.body}
        if content.image:
            payload["image"] = content.image
    return _merged(payload, content.apns) if content.apns else payload


def apple_headers(content: Content, handling: Handling) -> dict[str, str]:
    headers = {
        "apns-push-type": "background" if content.silent else "alert",
        "apns-priority": "10" if _is_high_priority(content, handling) else "5",
        "apns-expiration": str(handling.expires_at),
    }
    if key := _collapse_key(content, handling):
        headers["apns-collapse-id"] = key
    return headers


def fcm_message(content: Content, handling: Handling) -> dict[str, Any]:
    """Build FCM's `message` without its token.

    A token does not tell its platform, so all are in it.
    """
    message = fcm_for_every_platform(content) | {
        "android": _android(content, handling),
        "apns": _apple_through_fcm(content, handling),
        "webpush": _web_through_fcm(content, handling),
    }
    if content.fcm:
        message = _with_own_fields(message, content.fcm)
    headers = message["webpush"]["headers"]
    for name in headers:
        if name.lower() == "topic":
            headers[name] = _web_topic(str(headers[name]))
    return message


def fcm_for_every_platform(content: Content) -> dict[str, Any]:
    """Build the fields of FCM's `message` that are outside `PLATFORMS`."""
    fields: dict[str, Any] = {"data": _data(content)}
    if not content.silent:
        fields["notification"] = {"title": content.title, "body": content.body}
        if content.image:
            fields["notification"]["image"] = content.image
    return fields


def web_payload(content: Content, handling: Handling) -> dict[str, Any]:
    """Build a Declarative Web Push message, which Safari or else a service worker shows."""
    shown: dict[str, Any] = {
        "title": content.title,
        "body": content.body,
        "tag": _collapse_key(content, handling),
        "data": content.data,
    }
    payload: dict[str, Any] = {"notification": shown}
    if content.image:
        shown["image"] = content.image
    if content.sound == "":
        shown["silent"] = True
    if content.badge is not None:
        payload["app_badge"] = content.badge
    # The format demands a link. Without its marker, Safari too leaves the push to the worker.
    if content.url.lower().startswith(("https://", "http://")):
        payload["web_push"], shown["navigate"] = 8030, content.url
    return payload


def web_headers(content: Content, handling: Handling) -> dict[str, str]:
    headers = {"TTL": str(handling.seconds_left)}
    if _is_high_priority(content, handling):
        headers["Urgency"] = "high"
    # Safari is strict about topics, and the tag is enough to show a copy only once.
    if content.collapse_key:
        headers["Topic"] = _web_topic(content.collapse_key)
    return headers


def _is_high_priority(content: Content, handling: Handling) -> bool:
    # Apple refuses a silent push at high priority, and Android demotes an app that sends them.
    return handling.urgent and not content.silent


def _android(content: Content, handling: Handling) -> dict[str, Any]:
    android: dict[str, Any] = {
        "ttl": f"{handling.seconds_left}s",
        "priority": "high" if _is_high_priority(content, handling) else "normal",
    }
    if key := _collapse_key(content, handling):
        android["collapse_key"] = key
    if not content.silent:
        android["notification"] = {"tag": key}
        if sound := _sound(content, handling.urgent):
            android["notification"]["sound"] = sound
        if content.badge is not None:
            android["notification"]["notification_count"] = content.badge
    return android


def _apple_through_fcm(content: Content, handling: Handling) -> dict[str, Any]:
    """Build the `apns` field of an FCM message. FCM adds the alert and the data itself."""
    payload = _merged({"aps": _aps(content, handling.urgent)}, content.apns or {})
    apple = {"headers": apple_headers(content, handling), "payload": payload}
    if content.image and not content.silent:
        apple["fcm_options"] = {"image": content.image}
    return apple


def _web_through_fcm(content: Content, handling: Handling) -> dict[str, Any]:
    web: dict[str, Any] = {"headers": web_headers(content, handling)}
    if not content.silent:
        web["notification"] = {"tag": _collapse_key(content, handling)}
        if content.sound == "":
            web["notification"]["silent"] = True
        # Any other link, such as an app's own, would have FCM refuse the push for phones too.
        if content.url.startswith("https://"):
            web["fcm_options"] = {"link": content.url}
    return web


def _web_topic(key: str) -> str:
    """Return a key as the `Topic` of RFC 8030: up to 32 characters that decode as base64url."""
    return key if re.fullmatch(r"([A-Za-z0-9_-]{4}){1,8}", key) else _digest(key)


def _aps(content: Content, urgent: bool) -> dict[str, Any]:
    if content.silent:
        return {"content-available": 1}
    aps: dict[str, Any] = {}
    if sound := _sound(content, urgent):
        aps["sound"] = sound
    if content.badge is not None:
        aps["badge"] = content.badge
    if content.image:
        # Wakes the app's extension, which downloads the image.
        aps["mutable-content"] = 1
    return aps


def _data(content: Content) -> dict[str, str]:
    return {**content.data, "url": content.url} if content.url else content.data


def _sound(content: Content, urgent: bool) -> str:
    if content.sound is None:
        return "default" if urgent else ""
    return content.sound


def _collapse_key(content: Content, handling: Handling) -> str:
    if key := content.collapse_key:
        # It travels in a header, of which Apple takes 64 bytes.
        return key if re.fullmatch(r"[!-~]{1,64}", key) else _digest(key)
    # Android keeps only four keys for an offline phone, and would lose the rest of the data.
    return "" if content.silent else handling.collapse_id


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:32]


def _with_own_fields(message: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Merge a template's `fcm`, which may change anything but the address and the expiry."""
    expiry = {
        "android": {"ttl": message["android"]["ttl"]},
        "apns": {"headers": {"apns-expiration": message["apns"]["headers"]["apns-expiration"]}},
        "webpush": {"headers": {"TTL": message["webpush"]["headers"]["TTL"]}},
    }
    allowed = {name: value for name, value in own.items() if name not in _ADDRESS_FIELDS}
    return _merged(_merged(message, allowed), expiry)


def _merged(ours: dict[str, Any], theirs: dict[str, Any], parent: str = "") -> dict[str, Any]:
    """Merge two objects at every depth into a new one. Any other value of theirs replaces ours."""
    spellings = {name.lower(): name for name in ours} if parent == "headers" else {}
    merged = dict(ours)
    for given, value in theirs.items():
        name = spellings.get(given.lower(), given)
        if parent != "data" and _OUR_SPELLINGS.get(name) in ours:
            name = _OUR_SPELLINGS[name]
        both_objects = isinstance(value, dict) and isinstance(merged.get(name), dict)
        merged[name] = _merged(merged[name], value, name) if both_objects else value
    return merged
