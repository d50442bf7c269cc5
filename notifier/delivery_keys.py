"""The keys of deliveries, and the forms in which they leave the service."""

import base64
import re
from datetime import date
from typing import NamedTuple

_ID_SPACE = 1 << 96
# Any odd number permutes the space. It makes ids opaque, and a mistyped one name nothing.
_SCRAMBLE = 0x9E3779B97F4A7C15F39CC061
_UNSCRAMBLE = pow(_SCRAMBLE, -1, _ID_SPACE)
_EPOCH = date(2000, 1, 1).toordinal()
_REFERENCE_WIDTHS = (6, 6, 1, 6, 2, 1)


def public_id(notification: int, recipient: int) -> str:
    """Return the `notificationId` of one person's notification."""
    return _scrambled("ntf", notification, recipient)


def read_public_id(text: str) -> tuple[int, int] | None:
    """Return the notification and the recipient that a `notificationId` names."""
    return _unscrambled("ntf", text)


def public_item_id(item: int, recipient: int) -> str:
    """Return the `itemId` of an item in one person's inbox."""
    return _scrambled("itm", item, recipient)


def read_public_item_id(text: str) -> tuple[int, int] | None:
    return _unscrambled("itm", text)


def _scrambled(prefix: str, number: int, recipient: int) -> str:
    return f"{prefix}_{(number << 48 | recipient) * _SCRAMBLE % _ID_SPACE:024x}"


def _unscrambled(prefix: str, text: str) -> tuple[int, int] | None:
    if not re.fullmatch(prefix + "_[0-9a-f]{24}", text):
        return None
    return divmod(int(text[4:], 16) * _UNSCRAMBLE % _ID_SPACE, 1 << 48)


class DeliveryKey(NamedTuple):
    recipient: int
    notification: int
    channel: int
    address: int
    day: date

    def reference(self, attempt: int) -> str:
        """Name one attempt in 36 characters, for a provider to quote in its receipts."""
        numbers = (*self[:4], self.day.toordinal() - _EPOCH, attempt % 256)
        packed = b"".join(map(int.to_bytes, numbers, _REFERENCE_WIDTHS))
        return base64.b32encode(packed).decode().rstrip("=").lower()


def read_reference(text: str) -> tuple[DeliveryKey, int] | None:
    """Return the delivery and the attempt that a reference names."""
    if not re.fullmatch(r"[a-z2-7]{36}", text):
        return None
    packed, numbers = base64.b32decode(text.upper() + "===="), []
    for width in _REFERENCE_WIDTHS:
        numbers.append(int.from_bytes(packed[:width]))
        packed = packed[width:]
    recipient, notification, channel, address, days, attempt = numbers
    day = date.fromordinal(_EPOCH + days)
    return DeliveryKey(recipient, notification, channel, address, day), attempt
