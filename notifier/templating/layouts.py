"""Reads the layouts that templates share. `layout_changes` writes them."""

from django.db import connection
from django.db.models import QuerySet

from notifier.models.types import Layout
from notifier.runtime.memo import Memo
from notifier.validation.storable import is_storable


def current(key: str, *, check_now: bool = False) -> str | None:
    """Return a layout's source, from this process's memory."""
    return _SOURCES.get(key, check_now=check_now) if is_storable(key) else None


def stored(key: str) -> str | None:
    """Return a layout's source, from the database.

    In a transaction, it stays locked until the end.
    """
    if not is_storable(key):
        return None
    found = _source(key)
    return (found.select_for_update() if connection.in_atomic_block else found).first()


def forget(key: str) -> None:
    _SOURCES.forget(key)


def _source(key: str) -> "QuerySet[Layout, str]":
    return Layout.objects.filter(key=key).values_list("source", flat=True)


_SOURCES = Memo("layout", lambda key: _source(key).first())
