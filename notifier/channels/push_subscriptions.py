"""A browser's Web Push subscription: the URL to post to, and the keys to encrypt with."""

from base64 import b64decode
from contextlib import suppress
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric import ec

MAX_ENDPOINT_LENGTH = 1024

_PUBLIC_KEY_BYTES = 65
_AUTH_SECRET_BYTES = 16


class Subscription(NamedTuple):
    endpoint: str
    # The browser's public key and then its authentication secret, as they are stored.
    keys: bytes


def parse(given: object) -> Subscription:
    """Read what `PushSubscription.toJSON()` gives, or raise ValueError.

    Other fields are ignored, since browsers add their own. That includes `expirationTime`: the push
    service says when a subscription has ended.
    """
    if not isinstance(given, dict) or not isinstance(keys := given.get("keys"), dict):
        raise ValueError(
            "Must be the browser's subscription: an object with `endpoint` and `keys`."
        )
    endpoint = given.get("endpoint")
    if not isinstance(endpoint, str) or len(endpoint) > MAX_ENDPOINT_LENGTH:
        raise ValueError(f"The endpoint must be a URL of up to {MAX_ENDPOINT_LENGTH} characters.")
    public_key = _decode(keys, "p256dh", _PUBLIC_KEY_BYTES)
    try:
        ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), public_key)
    except ValueError:
        raise ValueError("`keys.p256dh` must be a public key on the curve P-256.") from None
    return Subscription(endpoint, public_key + _decode(keys, "auth", _AUTH_SECRET_BYTES))


def split_keys(keys: bytes) -> tuple[bytes, bytes]:
    """Return the public key and the authentication secret."""
    return keys[:_PUBLIC_KEY_BYTES], keys[_PUBLIC_KEY_BYTES:]


def decode_base64(text: str) -> bytes:
    """Decode either alphabet, padded or not, as libraries differ. Raises ValueError."""
    bare = text.rstrip("=")
    return b64decode(bare + "=" * (-len(bare) % 4), altchars="-_", validate=True)


def _decode(keys: dict[str, object], name: str, size: int) -> bytes:
    with suppress(ValueError):
        if isinstance(text := keys.get(name), str) and len(key := decode_base64(text)) == size:
            return key
    raise ValueError(f"`keys.{name}` must be {size} bytes in base64url.")
