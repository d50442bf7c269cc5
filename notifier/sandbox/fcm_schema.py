"""The fields of an FCM request, as Google's discovery document for `fcm.v1` lists them."""

import re
from typing import Any

from notifier.sandbox.wire import camel_case

# A shape is a pattern for text, a Python type, a set of an enum's names, a list of one shape, or
# an object's fields. `dict` takes any object, and the field "*" stands for every name.
Shape = Any

DURATION = re.compile(r"-?\d+(\.\d{1,9})?s")
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)")
_TEXTS = {"*": str}
_LABEL = {"analyticsLabel": str}

_SHOWN_ON_ANDROID = {
    **dict.fromkeys(["title", "body", "image", "icon", "color", "sound", "tag", "ticker"], str),
    **dict.fromkeys(["titleLocKey", "bodyLocKey", "channelId", "clickAction"], str),
    **dict.fromkeys(["defaultLightSettings", "defaultSound", "defaultVibrateTimings"], bool),
    "titleLocArgs": [str],
    "bodyLocArgs": [str],
    "eventTime": TIMESTAMP,
    "lightSettings": {
        "color": dict.fromkeys(["red", "green", "blue", "alpha"], float),
        "lightOnDuration": DURATION,
        "lightOffDuration": DURATION,
    },
    "localOnly": bool,
    "notificationCount": int,
    "notificationPriority": {
        f"PRIORITY_{level}" for level in ("UNSPECIFIED", "MIN", "LOW", "DEFAULT", "HIGH", "MAX")
    },
    "sticky": bool,
    "vibrateTimings": [DURATION],
    "visibility": {"VISIBILITY_UNSPECIFIED", "PRIVATE", "PUBLIC", "SECRET"},
}
_ANDROID = {
    **dict.fromkeys(["bandwidthConstrainedOk", "directBootOk", "restrictedSatelliteOk"], bool),
    "collapseKey": str,
    "data": _TEXTS,
    "fcmOptions": _LABEL,
    "restrictedPackageName": str,
    "ttl": DURATION,
}
REQUEST = {
    "validateOnly": bool,
    "message": {
        **dict.fromkeys(["name", "token", "fid", "topic", "condition"], str),
        "data": _TEXTS,
        "notification": dict.fromkeys(["title", "body", "image"], str),
        "fcmOptions": _LABEL,
        "android": {
            **_ANDROID,
            "priority": {"NORMAL", "HIGH"},
            "notification": {
                **_SHOWN_ON_ANDROID,
                "bypassProxyNotification": bool,
                "proxy": {"PROXY_UNSPECIFIED", "ALLOW", "DENY", "IF_PRIORITY_LOWERED"},
            },
        },
        "androidV2": {
            **_ANDROID,
            "backgroundSync": {},
            "remoteNotification": {
                "mutableContent": bool,
                "useAsV1DataMessage": bool,
                "notification": {**_SHOWN_ON_ANDROID, "id": int},
            },
        },
        "apns": {
            "headers": _TEXTS,
            "payload": dict,
            "liveActivityToken": str,
            "fcmOptions": {**_LABEL, "image": str},
        },
        "webpush": {
            "headers": _TEXTS,
            "data": _TEXTS,
            "notification": dict,
            "fcmOptions": {**_LABEL, "link": str},
        },
    },
}


def read(value: Any, shape: Shape = REQUEST, path: str = "request") -> Any:
    """Check a value against a shape.

    Return it with its fields in camel case, and without null ones.

    Raises ValueError, naming the field, for what the schema does not allow.
    """
    if isinstance(shape, dict) and isinstance(value, dict):
        return _read_object(value, shape, path)
    if isinstance(shape, list) and isinstance(value, list):
        return [read(item, shape[0], path) for item in value]
    if not _fits(value, shape):
        raise ValueError(f"Invalid value at '{path}'.")
    return value


def _read_object(value: dict[str, Any], shape: dict[str, Shape], path: str) -> dict[str, Any]:
    if "*" in shape:
        return {name: read(item, shape["*"], f"{path}.{name}") for name, item in value.items()}
    fields = {}
    for given, item in value.items():
        name = given if given in shape else camel_case(given)
        if name not in shape:
            raise ValueError(f"Unknown name \"{given}\" at '{path}'.")
        if name in fields:
            raise ValueError(f"\"{given}\" is given twice at '{path}'.")
        if item is not None:
            fields[name] = read(item, shape[name], f"{path}.{given}")
    return fields


def _fits(value: Any, shape: Shape) -> bool:
    if isinstance(shape, re.Pattern):
        return isinstance(value, str) and bool(shape.fullmatch(value))
    if isinstance(shape, set):
        return isinstance(value, str) and value.upper() in shape
    if shape in (int, float):
        # Google's JSON takes a number as text too.
        return bool(re.fullmatch(r"-?\d+" if shape is int else r"-?\d+(\.\d+)?", str(value)))
    return type(value) is shape
