"""Files that tell a probe whether each pool is alive, without asking Redis or PostgreSQL.

A pool touches its file in NOTIFIER_HEARTBEAT_DIR every few seconds, also while it waits for Redis.
"""

import os
from collections.abc import Iterable
from contextlib import suppress

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from notifier.runtime.pools import POOLS


def expect(pools: Iterable[str]) -> None:
    """Give each of these pools a file that is long overdue, and remove those of other pools."""
    if not (folder := settings.NOTIFIER_HEARTBEAT_DIR):
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for pool in POOLS:
            (folder / pool).unlink(missing_ok=True)
        for pool in pools:
            (folder / pool).touch()
            os.utime(folder / pool, (0, 0))
    except OSError as error:
        raise ImproperlyConfigured(f"NOTIFIER_HEARTBEAT_DIR cannot be used: {error}") from None


def touch(pool: str) -> None:
    if folder := settings.NOTIFIER_HEARTBEAT_DIR:
        # A worker that cannot tell its probe can still send.
        with suppress(OSError):
            (folder / pool).touch()
