"""Signed links that count a click, and lead on to a link of the message. They never expire.

A link carries its destination under the signature, so following it needs no stored row.
"""

from functools import lru_cache
from hmac import HMAC
from typing import NamedTuple

from django.conf import settings
from django.core.signing import BadSignature, Signer, b64_decode, b64_encode
from django.utils.crypto import salted_hmac


class Link(NamedTuple):
    notification: int
    recipient: int
    destination: str


def sign(link: Link) -> str:
    """Return a link's address. A newsletter has dozens for each person, so this is kept quick."""
    subject = f"{link.notification}-{link.recipient}-{_encoded(link.destination)}"
    signature = _keyed_hash(settings.SECRET_KEY).copy()
    signature.update(subject.encode())
    return (
        f"{settings.NOTIFIER_PUBLIC_URL}/click/{subject}.{b64_encode(signature.digest()).decode()}"
    )


@lru_cache(maxsize=1024)
def _encoded(destination: str) -> str:
    return b64_encode(destination.encode()).decode()


@lru_cache(maxsize=1)
def _keyed_hash(secret: str) -> HMAC:
    """Return the start of the hash that `_signer` makes, which derives its key every time."""
    return salted_hmac("clicksigner", "", secret, algorithm="sha256")


def read(token: str) -> Link | None:
    """Return what a link's token names, if the secret key or one of the old ones signed it."""
    try:
        notification, recipient, destination = _signer().unsign(token).split("-", 2)
    except BadSignature:
        return None
    return Link(int(notification), int(recipient), b64_decode(destination.encode()).decode())


def _signer() -> Signer:
    return Signer(salt="click", sep=".")
