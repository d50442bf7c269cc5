"""Lets the core's pages name the matches and campaigns that notifications come from."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import ClassVar, TypeVar

from django.db.models import Model

from notifier.models import Notification, Recipient


class Origin(ABC):
    """One kind of thing that sends to audiences."""

    # Its name in `Notification.origin`, such as `matchId`.
    key: ClassVar[str]

    @abstractmethod
    def find(self, ids: Collection[str]) -> Mapping[str, Model]:
        """Those that exist, in one query. The ids may be anything that support has typed."""

    def why_not_started(self, subject: Model, recipient: Recipient) -> str | None:
        """A sentence for support if it has a send that has not begun, or never will."""
        return None


Kind = TypeVar("Kind", bound=type[Origin])
_registry: dict[str, Origin] = {}


def register(origin: Kind) -> Kind:
    _registry[origin.key] = origin()
    return origin


def named(typed: str) -> list[tuple[Origin, Model]]:
    """Whatever has this id."""
    return [(o, subject) for o in _registry.values() for subject in o.find([typed]).values()]


def titles(notifications: Iterable[Notification]) -> dict[int, str]:
    """By notification id, such as `Match: North v South`. Others are left out."""
    sources = {
        notification.pk: (key, str(value))
        for notification in notifications
        if notification.recipient_id is None
        for key, value in (notification.origin or {}).items()
    }
    ids = defaultdict(set)
    for key, value in sources.values():
        ids[key].add(value)
    found = {key: _registry[key].find(ids[key]) for key in ids.keys() & _registry.keys()}
    return {
        pk: f"{key.removesuffix('Id').capitalize()}: {found.get(key, {}).get(value, value)}"
        for pk, (key, value) in sources.items()
    }
