"""Signed links that switch off one type on one channel. They never expire."""

from functools import cache
from typing import NamedTuple

from django.conf import settings
from django.core.signing import BadSignature, Signer

from notifier.codes import Channel
from notifier.people import suppressions, unsubscribes


class Subscription(NamedTuple):
    recipient: int
    type_id: int
    channel: Channel
    # The hash of the mailbox that got the link, which may since have left the person.
    mailbox: str = ""


def link(recipient: int, type_id: int, channel: int, address: str = "") -> str:
    subject = f"{recipient}-{type_id}-{channel:d}"
    if address and channel == unsubscribes.CHANNEL:
        subject += f"-{suppressions.digest(address)}"
    token = _signer(settings.SECRET_KEY).sign(subject)
    return prefix() + token


def example() -> str:
    """Return a link for previews, since a real one would work for whoever holds it."""
    return f"{prefix()}example"


def prefix() -> str:
    return f"{settings.NOTIFIER_PUBLIC_URL}/unsubscribe/"


def read(token: str) -> Subscription | None:
    """Return what a link's token names, if the secret key or one of the old ones signed it."""
    signer = _signer(settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    try:
        recipient, type_id, channel, *mailbox = signer.unsign(token).split("-")
    except BadSignature:
        return None
    return Subscription(int(recipient), int(type_id), Channel(int(channel)), *mailbox)


@cache
def _signer(key: str, *old_keys: str) -> Signer:
    return Signer(key=key, fallback_keys=list(old_keys), salt="unsubscribe", sep=".")
