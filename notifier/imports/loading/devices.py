"""Reads a row's devices, as the API and other products write them. Raises ValueError."""

from typing import NamedTuple

from notifier.accounts import web_push
from notifier.channels import push, push_subscriptions
from notifier.imports.files import cells
from notifier.imports.files.rows import squeeze
from notifier.validation import values

NOT_CARRIED = "A push token was left out, since it is for neither iOS nor Android."
NO_SUBSCRIPTION = "A webpush device was left out, since it has no subscription."


class Device(NamedTuple):
    token: str
    # None keeps what a known token has.
    platform: str | None
    app: str | None
    # False if the file says that it has been uninstalled, or has notifications off.
    is_live: bool = True
    # Those of a Web Push subscription.
    keys: bytes | None = None


def platform(cell: object) -> str:
    if (name := cells.text(cell).lower()) == push.WEB_PUSH:
        raise ValueError("A webpush device has no token. Give its subscription in `devices`.")
    if name not in values.TOKEN_PLATFORMS:
        known = " or ".join(values.TOKEN_PLATFORMS)
        raise ValueError(f"Must be {known}: whichever issued the token.")
    return name


def token(cell: object) -> str:
    return values.push_token(cells.text(cell))


def build(token: str, platform: str | None, app: str | None, is_live: bool = True) -> Device:
    return Device(values.device_token(token, platform), platform, app, is_live)


def listed(cell: object) -> list[object] | None:
    """Return a cell as a list of devices, or None if it is the caller's own attribute."""
    return cells.objects_with(cell, ("token", "platform"))


def holds_keys(cell: object) -> bool:
    """Return whether a cell may have a subscription's secrets, which no report may quote."""
    return "p256dh" in str(cell)


def from_api(item: object) -> Device | None:
    if isinstance(item, dict) and item.get("platform") == push.WEB_PUSH:
        return _subscribed(item)
    if not isinstance(item, dict) or "token" not in item:
        raise ValueError("Each must be an object with a token.")
    if unknown := item.keys() - {"token", "platform", "app", "registeredAt"}:
        raise ValueError(f"A device has a token, a platform and an app, and no {min(unknown):.40}.")
    issuer, app = item.get("platform"), item.get("app")
    return build(
        token(item["token"]),
        None if issuer is None else platform(issuer),
        None if app is None else values.identifier(app),
    )


def _subscribed(item: dict[str, object]) -> Device | None:
    """Read a Web Push device, or return None for one from the API's answers, which lack keys."""
    if unknown := item.keys() - {"subscription", "token", "platform", "app", "registeredAt"}:
        raise ValueError(f"A webpush device has a subscription, and no {min(unknown):.40}.")
    if "subscription" not in item:
        return None
    endpoint, keys = push_subscriptions.parse(item["subscription"])
    app = None if item.get("app") is None else values.identifier(item["app"])
    web_push.check_endpoint(endpoint, app or "")
    return Device(endpoint, push.WEB_PUSH, app, keys=keys)


def from_braze(item: object) -> Device | None:
    """Read one of `push_tokens`. Its `app` is a name for people to read, so it is not taken."""
    if not isinstance(item, dict) or "token" not in item:
        raise ValueError("Each must be an object with a token.")
    enabled = item.get("notifications_enabled")
    is_live = enabled is None or cells.flag(enabled)
    return on_system(item["token"], squeeze(str(item.get("platform") or "")), is_live)


def on_system(cell: object, system: str, is_live: bool) -> Device | None:
    """Build a device from its token and operating system, or return None if none is carried."""
    if system not in ("", "ios", "android", *values.TOKEN_PLATFORMS):
        return None
    given = token(cell)
    if system not in values.TOKEN_PLATFORMS:
        # An iOS app may have its token from Firebase.
        system = "apns" if system != "android" and values.is_apns_token(given, None) else "fcm"
    return build(given, system, None, is_live)
