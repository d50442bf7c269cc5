"""Issues and checks API keys. Only their hashes are stored."""

import hashlib
import secrets
from collections.abc import Iterable
from typing import Any

from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver
from django.utils import timezone

from notifier.models import ApiKey, Caller
from notifier.runtime.memo import Memo

_ALL = "all"


def issue(
    caller: Caller, scopes: Iterable[str], requests_per_minute: int | None = None
) -> tuple[ApiKey, str]:
    """Create a key, and return it with its secret, which cannot be shown again."""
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
    _keys.forget(_ALL)


def find(secret: str) -> ApiKey | None:
    digest = _digest(secret)
    # The second look lets a key work from the moment it is issued.
    return _keys.get(_ALL).get(digest) or _keys.get(_ALL, check_now=True).get(digest)


def live(*, check_now: bool = False) -> Iterable[ApiKey]:
    return _keys.get(_ALL, check_now=check_now).values()


@receiver([post_save, post_delete], sender=ApiKey)
@receiver(post_save, sender=Caller)
def _forget_keys(**_: Any) -> None:
    _keys.forget(_ALL)


def _load(_: str) -> dict[str, ApiKey]:
    """Load every key. They are few, and a wrong key can then be refused without a query."""
    return {k.digest: k for k in ApiKey.objects.select_related("caller").filter(revoked_at=None)}


def _digest(secret: str) -> str:
    # The secret is 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


_keys = Memo("api-keys", _load)
