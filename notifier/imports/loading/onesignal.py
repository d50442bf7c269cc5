"""Reads OneSignal's export, in which a row is one subscription: a device, a mailbox or a number."""

from collections.abc import Mapping
from typing import Any

from notifier.codes import Channel
from notifier.errors import Invalid
from notifier.imports.files import cells

COLUMNS = frozenset({"invalid_identifier", "notification_types"})

_SYSTEMS = {"0": "ios", "1": "android"}
_ADDRESSES = {"11": ("email", Channel.EMAIL), "14": ("phone", Channel.SMS)}


def is_subscribed(row: Mapping[str, Any]) -> bool:
    try:
        if cells.flag(row.get("invalid_identifier", False)):
            return False
    except ValueError as error:
        raise Invalid("invalid_identifier", str(error)) from None
    try:
        # Zero, and each negative number, is a reason why nothing arrives.
        return float(row.get("notification_types", 1)) > 0
    except (TypeError, ValueError, OverflowError):
        raise Invalid("notification_types", "Must be a number, such as 1 or -2.") from None


def channels_left(row: Mapping[str, Any]) -> list[Channel]:
    """Return the channel of a mailbox or a number that has unsubscribed.

    A device that has says nothing about the person's other devices.
    """
    kind = address_type(row)
    return [kind[1]] if kind and not is_subscribed(row) else []


def system(row: Mapping[str, Any]) -> str:
    return _SYSTEMS.get(_device_type(row), "other")


def address_type(row: Mapping[str, Any]) -> tuple[str, Channel] | None:
    """Return the field and the channel of a row's `identifier`, unless that is a push token."""
    return _ADDRESSES.get(_device_type(row))


def _device_type(row: Mapping[str, Any]) -> str:
    return str(row.get("device_type")).removesuffix(".0")
