"""Issues and checks API keys. Only their hashes are stored."""

import hashlib
import secrets
import time
from collections.abc import Iterable

from django.utils import timezone

from notifier.models import ApiKey, Caller

# How long a process trusts a key it has seen, and so how long a revocation can take.
TRUST_SECONDS = 1.0

_recently_seen: dict[str, tuple[ApiKey, float]] = {}


def issue(
    caller: Caller, scopes: Iterable[str], requests_per_minute: int | None = None
) -> tuple[ApiKey, str]:
    """A new key and its secret, which cannot be shown again."""
    secret = f"nk_{secrets.token_urlsafe(32)}"
    key = ApiKey.objects.create(
        caller=caller,
        prefix=secret[:10],
        digest=_digest(secret),
        scopes=list(scopes),
        requests_per_minute=requests_per_minute,
    )
    return key, secret


def revoke(key: ApiKey) -> None:
    ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now())
    _recently_seen.pop(key.digest, None)


def find(secret: str) -> ApiKey | None:
    digest, now = _digest(secret), time.monotonic()
    seen = _recently_seen.get(digest)
    if seen and now - seen[1] < TRUST_SECONDS:
        return seen[0]
    key = ApiKey.objects.select_related("caller").filter(digest=digest, revoked_at=None).first()
    if key:
        _recently_seen[digest] = key, now
    return key


def _digest(secret: str) -> str:
    # The secret is 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()
