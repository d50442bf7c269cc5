"""Signed links that count a click, and lead on to a link of the message. They never expire.

A link carries its destination under the signature, so following it needs no stored row.
"""

from typing import NamedTuple

from django.conf import settings
from django.core.signing import BadSignature, Signer, b64_decode, b64_encode


class Link(NamedTuple):
    notification: int
    recipient: int
    destination: str


def sign(link: Link) -> str:
    destination = b64_encode(link.destination.encode()).decode()
    token = _signer().sign(f"{link.notification}-{link.recipient}-{destination}")
    return f"{settings.NOTIFIER_PUBLIC_URL}/click/{token}"


def read(token: str) -> Link | None:
    """Return what a link's token names, if the secret key or one of the old ones signed it."""
    try:
        notification, recipient, destination = _signer().unsign(token).split("-", 2)
    except BadSignature:
        return None
    return Link(int(notification), int(recipient), b64_decode(destination.encode()).decode())


def _signer() -> Signer:
    return Signer(salt="click", sep=".")
