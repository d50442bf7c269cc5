"""Tells every site process whose unread counts may have changed, by PostgreSQL's NOTIFY.

An announcement is heard when its transaction commits, and never without it, so it needs no Redis.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import psycopg
from django.db import connection
from django.db.models.signals import pre_save
from django.dispatch import receiver

from notifier.models import NotificationType
from notifier.sql import Statements

SQL = Statements(__file__)

_EVERYONE = "*"
# A payload may take 8,000 bytes, and an id 15 digits.
_IDS_IN_A_PAYLOAD = 400


class Changes(NamedTuple):
    recipients: set[int]
    everyone: bool


def announce(recipients: Iterable[int]) -> None:
    ids = list(map(str, set(recipients)))
    starts = range(0, len(ids), _IDS_IN_A_PAYLOAD)
    SQL.run("announce", payloads=[",".join(ids[n : n + _IDS_IN_A_PAYLOAD]) for n in starts])


def announce_to_everyone() -> None:
    SQL.run("announce", payloads=[_EVERYONE])


@contextmanager
def listening() -> Iterator[psycopg.Connection[Any]]:
    """Listen on this thread's session, and close it afterwards. Pass the result to `gather`."""
    try:
        SQL.run("listen")
        yield connection.connection
    finally:
        connection.close()


def gather(session: psycopg.Connection[Any], seconds: float) -> Changes:
    """Wait for so long, and return what has been announced since the last call."""
    with connection.wrap_database_errors:
        payloads = {notice.payload for notice in session.notifies(timeout=seconds)}
    named = {int(id) for payload in payloads - {_EVERYONE} for id in payload.split(",")}
    return Changes(named, everyone=_EVERYONE in payloads)


@receiver(pre_save, sender=NotificationType)
def _follow_secrecy(instance: NotificationType, **_: Any) -> None:
    if NotificationType.objects.filter(pk=instance.pk, secret=not instance.secret).exists():
        announce_to_everyone()
