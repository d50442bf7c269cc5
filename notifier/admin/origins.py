"""Lets the core's pages name the matches, campaigns and broadcasts that notifications come from."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import ClassVar, TypeVar

from django.db.models import Model

from notifier.codes import NotificationKind
from notifier.models import Notification, Recipient


class AsOfNow(str):
    """A sentence that rests on the person's current data, and is shown as such."""


class Origin(ABC):
    """One kind of thing that sends to audiences."""

    # Its name in `Notification.origin`, such as `matchId`.
    key: ClassVar[str]
    # Each object has one notification, so a part that has not begun is all there is to say.
    sends_once: ClassVar[bool] = False

    @abstractmethod
    def find(self, ids: Collection[str]) -> Mapping[str, Model]:
        """Return the objects with these ids, in one query.

        The ids may be anything that support has typed.
        """

    def search(self, words: str, limit: int) -> Mapping[str, Model]:
        """Return the objects whose name holds these words, by id.

        Those nearest to now come first.
        """
        return {}

    def why_not_started(self, subject: Model, recipient: Recipient) -> str | None:
        """Return a sentence for support if one of the object's sends has not begun."""
        return None

    def requested_sends(self, subject: Model) -> list[int]:
        """Return the ids of the object's notifications that callers requested.

        Those are too many to search by their origin, as `audiences.APPS_OWN` are.
        """
        return []


Kind = TypeVar("Kind", bound=type[Origin])
_registry: dict[str, Origin] = {}


def register(origin: Kind) -> Kind:
    _registry[origin.key] = origin()
    return origin


def find(key: str, ids: Collection[str]) -> Mapping[str, Model]:
    """Return the objects with these ids, of the origin that `Notification.origin` calls `key`."""
    return _registry[key].find(ids) if key in _registry else {}


def named(typed: str) -> list[tuple[Origin, Model]]:
    """Return every match, campaign or broadcast that has this id."""
    return [(o, subject) for o in _registry.values() for subject in o.find([typed]).values()]


def search(words: str, limit: int) -> list[tuple[Origin, str, Model]]:
    """Search each kind of origin by name, for up to `limit` of each.

    No words means the most current.
    """
    return [(o, *found) for o in _registry.values() for found in o.search(words, limit).items()]


def title(key: str, name: object) -> str:
    return f"{key.removesuffix('Id').capitalize()}: {name}"


def titles(notifications: Iterable[Notification]) -> dict[int, str]:
    """Return titles such as `Match: North v South`, by the id of each notification with one."""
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
