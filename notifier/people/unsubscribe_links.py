"""Signed links that open a person's choices for one type and channel. They never expire."""

from functools import cache
from typing import NamedTuple

from django.conf import settings
from django.core.signing import BadSignature, Signer

from notifier import channels
from notifier.codes import AddressKind, Channel
from notifier.people import hashes

# A whole hash lets a link work for its mailbox after an erasure. A text is paid for by its length,
# so it gets only enough to tell one of the person's numbers from another.
_HASH_LENGTHS: dict[int | None, int] = {AddressKind.EMAIL: 64, AddressKind.PHONE: 6}


class Subscription(NamedTuple):
    recipient: int
    type_id: int
    channel: Channel
    # The hash, or its start, of the address that got the link. It may since have left the person.
    address: str = ""


def link(recipient: int, type_id: int, channel: int, address: str = "") -> str:
    subject = f"{recipient}-{type_id}-{channel:d}"
    if address and (length := _HASH_LENGTHS.get(channels.spec_for(channel).address_kind)):
        subject += f"-{hashes.of_address(address)[:length]}"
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
        recipient, type_id, channel, *address = signer.unsign(token).split("-")
    except BadSignature:
        return None
    return Subscription(int(recipient), int(type_id), Channel(int(channel)), *address)


@cache
def _signer(key: str, *old_keys: str) -> Signer:
    return Signer(key=key, fallback_keys=list(old_keys), salt="unsubscribe", sep=".")
