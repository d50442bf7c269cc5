"""Signed links that switch off one type on one channel. They never expire."""

from functools import cache
from typing import NamedTuple

from django.conf import settings
from django.core.signing import BadSignature, Signer

from notifier.codes import Channel


class Subscription(NamedTuple):
    recipient: int
    type_id: int
    channel: Channel


def link(recipient: int, type_id: int, channel: int) -> str:
    token = _signer(settings.SECRET_KEY).sign(f"{recipient}-{type_id}-{channel:d}")
    return f"{settings.NOTIFIER_PUBLIC_URL}/unsubscribe/{token}"


def read(token: str) -> Subscription | None:
    """What a link names, if the secret key or one of the old ones signed it."""
    signer = _signer(settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    try:
        recipient, type_id, channel = map(int, signer.unsign(token).split("-"))
    except BadSignature:
        return None
    return Subscription(recipient, type_id, Channel(channel))


@cache
def _signer(key: str, *old_keys: str) -> Signer:
    return Signer(key=key, fallback_keys=list(old_keys), salt="unsubscribe", sep=".")
