"""VAPID (RFC 8292): the key that subscriptions are bound to, and the tokens that it signs."""

import re
import time
from base64 import urlsafe_b64encode

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from notifier.channels.push_subscriptions import decode_base64
from notifier.providers.options import Options

# Push services take a life of up to 24 hours, and Apple asks for at most one new token an hour.
TOKEN_SECONDS = 12 * 3600
RENEW_AFTER_SECONDS = TOKEN_SECONDS // 2

_SUBJECT = re.compile(r"(?:mailto:[^@\s]+@|https://)(?P<host>[\w.-]+)(?:[:/]\S*)?")
_RAW_KEY = re.compile(r"[A-Za-z0-9_-]{43}=?")


class Vapid:
    def __init__(self, options: Options) -> None:
        self._subject = _read_subject(options)
        try:
            self._key = _load_key(options.file("private_key_file").read_bytes())
        except (ValueError, TypeError, UnsupportedAlgorithm):
            options.refuse("private_key_file", "is not a P-256 private key without a password")
        point = self._key.public_key().public_bytes(
            serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
        )
        # In the form that a browser takes as its `applicationServerKey`.
        self.public_key = urlsafe_b64encode(point).rstrip(b"=").decode()

    def authorization(self, host: str) -> str:
        """Sign a token for one push service, and return the header that carries it."""
        expires_at = int(time.time()) + TOKEN_SECONDS
        claims = {"aud": f"https://{host}", "exp": expires_at, "sub": self._subject}
        return f"vapid t={jwt.encode(claims, self._key, 'ES256')}, k={self.public_key}"


def _read_subject(options: Options) -> str:
    if not (subject := _SUBJECT.fullmatch(options.text("subject"))):
        options.refuse("subject", "must be a mailto: or https: URL, at which you can be reached")
    if subject["host"].rpartition(".")[2] in ("localhost", "invalid"):
        options.warnings.append(f"Apple refuses a `subject` at {subject['host']}. Give a real one.")
    return subject[0]


def _load_key(content: bytes) -> ec.EllipticCurvePrivateKey:
    """Load PEM, or the bare base64url that other Web Push libraries keep their keys in."""
    if _RAW_KEY.fullmatch(text := content.decode().strip()):
        return ec.derive_private_key(int.from_bytes(decode_base64(text)), ec.SECP256R1())
    key = serialization.load_pem_private_key(content, None)
    if not (isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP256R1)):
        raise ValueError("It is another kind of key.")
    return key
