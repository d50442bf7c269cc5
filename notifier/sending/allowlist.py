"""Keeps a staging deployment to its allowed recipients, even if a worker lacks the setting.

Processes that have NOTIFIER_ALLOWED_RECIPIENTS store it, and the others follow what is stored.
"""

import time
from functools import lru_cache

from django.conf import settings

from notifier.models import Allowlist
from notifier.people.allowed import AllowedRecipients

REFRESH_SECONDS = 1.0

# Leaving the setting out cannot lift the list, so this does.
_EVERYONE = {"*"}


def current() -> AllowedRecipients | None:
    """Return whom this process may send to, or None for everyone."""
    allowed = settings.NOTIFIER_ALLOWED_RECIPIENTS or _stored(time.monotonic() // REFRESH_SECONDS)
    return allowed if allowed and allowed.names != _EVERYONE else None


def store_setting() -> None:
    """Store this process's setting, if it has one.

    The site and the workers do so as they start, and a tick repeats it in case of a restore. Other
    commands do not: a shell that was set up for staging may go on to work on production.
    """
    if allowed := settings.NOTIFIER_ALLOWED_RECIPIENTS:
        names = sorted(allowed.names)
        if not Allowlist.objects.filter(names=names).exists():
            Allowlist.objects.update_or_create(pk=1, defaults={"names": names})


@lru_cache(maxsize=1)
def _stored(_period: float) -> AllowedRecipients | None:
    row = Allowlist.objects.first()
    return AllowedRecipients.parse(",".join(row.names)) if row else None
