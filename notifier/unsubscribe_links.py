"""Signed links that switch off one type on one channel. They never expire."""

from typing import NamedTuple

from django.conf import settings
from django.core.signing import BadSignature, Signer

from notifier.codes import Channel


class Subscription(NamedTuple):
    recipient: int
    type_id: int
    channel: Channel


def link(recipient: int, type_id: int, channel: int) -> str:
    token = _signer().sign(f"{recipient}-{type_id}-{channel:d}")
    return f"{settings.NOTIFIER_PUBLIC_URL}/unsubscribe/{token}"


def read(token: str) -> Subscription | None:
    """What a link names, if the secret key or one of the old ones signed it."""
    try:
        recipient, type_id, channel = map(int, _signer().unsign(token).split("-"))
    except BadSignature:
        return None
    return Subscription(recipient, type_id, Channel(channel))


def _signer() -> Signer:
    return Signer(salt="unsubscribe", sep=".")
