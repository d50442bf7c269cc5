"""The interface through which an app tells a fan-out whom to reach."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from django.db.models import Q

from notifier.models import Fanout, Recipient

# The notifications that apps make for audiences themselves, as for matches and campaigns. They are
# few, and the index of idempotency keys finds them. Those that callers request may be millions.
APPS_OWN = Q(idempotency_key=None, recipient=None)


class Audience(ABC):
    # An audience no larger than this ignores its window, and goes at once.
    unspread_up_to: ClassVar[int] = 0

    def __init__(self, fanout: Fanout) -> None:
        self.fanout = fanout

    @abstractmethod
    def keys(self, after: int, through: int, limit: int | None = None) -> list[int]:
        """Return the audience's recipient ids above `after` and up to `through`, in order."""

    def variables(self, recipients: Sequence[int]) -> Mapping[int, tuple[Any, ...]]:
        """Return each person's current values for the notification's `variable_names`.

        Whoever is left out is not sent to. Equal values share one rendering. Names beyond the last
        value are looked up in the notification's data.
        """
        return dict.fromkeys(recipients, ())

    def why_not(self, recipient: Recipient) -> str | None:
        """Return support's reason why this person is not in the audience, or None if they are."""
        if self.keys(recipient.pk - 1, recipient.pk) and self.variables([recipient.pk]):
            return None
        return "They are not in its audience."

    def why_outdated(self) -> str | None:
        """Return a sentence if the notification is no longer true, which forbids a replay."""
        return None


# Apps add theirs in `AppConfig.ready()`. Each fan-out stores the name, so it is permanent.
KINDS: dict[str, type[Audience]] = {}


def for_fanout(fanout: Fanout) -> Audience:
    return KINDS[fanout.audience](fanout)


class Group(NamedTuple):
    """People whom one app keeps and another may send to, such as a match's entrants."""

    key: str
    name: str
    size: int
    # Selects their recipient ids as `id`, with no parameters. An index must give them in order.
    query: str


class Groups(ABC):
    """All the groups of one kind."""

    @abstractmethod
    def find(self, key: str) -> Group | None:
        """Return the group with the caller's id, if there is one."""

    @abstractmethod
    def suggest(self) -> list[Group]:
        """Return the groups that staff are most likely to want now."""


# By the name of the id, such as `matchId`. Apps add theirs in `AppConfig.ready()`.
GROUPS: dict[str, Groups] = {}
