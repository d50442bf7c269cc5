"""Lets the core's pages name the matches and campaigns that notifications come from."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import ClassVar, TypeVar

from django.db.models import Model

from notifier.codes import NotificationKind
from notifier.models import Notification, Recipient


class AsOfNow(str):
    """A sentence that rests on the person's data as it is now, and is shown as such."""


class Origin(ABC):
    """One kind of thing that sends to audiences."""

    # Its name in `Notification.origin`, such as `matchId`.
    key: ClassVar[str]

    @abstractmethod
    def find(self, ids: Collection[str]) -> Mapping[str, Model]:
        """Those that exist, in one query. The ids may be anything that support has typed."""

    def search(self, words: str, limit: int) -> Mapping[str, Model]:
        """By id, those whose name holds these words. Those nearest to the present come first."""
        return {}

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


def search(words: str, limit: int) -> list[tuple[Origin, str, Model]]:
    """Up to `limit` of each kind, with their ids. Without words, the most current."""
    return [(o, *found) for o in _registry.values() for found in o.search(words, limit).items()]


def title(key: str, name: object) -> str:
    return f"{key.removesuffix('Id').capitalize()}: {name}"


def titles(notifications: Iterable[Notification]) -> dict[int, str]:
    """By notification id, such as `Match: North v South`. Others are left out."""
    sources = {
        notification.pk: (key, str(value))
        for notification in notifications
        if notification.kind == NotificationKind.AUDIENCE
        for key, value in (notification.origin or {}).items()
    }
    ids = defaultdict(set)
    for key, value in sources.values():
        ids[key].add(value)
    found = {key: _registry[key].find(ids[key]) for key in ids.keys() & _registry.keys()}
    return {
        pk: title(key, found.get(key, {}).get(value, value)) for pk, (key, value) in sources.items()
    }
