"""Changes and reads who follows a topic."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.db import transaction

from campaigns.topics.models import Follower
from notifier.errors import Invalid
from notifier.fanout.planning import LAST_KEY
from notifier.imports.files.rows import Refused
from notifier.imports.loading import ids
from notifier.models import Recipient
from notifier.sql import Statements
from notifier.validation import values

SQL = Statements(__file__)


class Changed(NamedTuple):
    added: int
    removed: int
    refused: list[Refused]


class Followers(NamedTuple):
    """The people who follow any of some topics. It is read as a campaign's `Selection` is."""

    topics: list[str]

    def keys(self, after: int, through: int, limit: int | None = None) -> list[int]:
        """Return their recipient ids above `after` and up to `through`, in order and once each."""
        wanted = {"topics": self.topics, "after": after, "through": through, "limit": limit}
        return SQL.column("in_range", **wanted)[0]

    def among(self, recipients: Iterable[int]) -> list[int]:
        return SQL.column("among", topics=self.topics, recipients=list(recipients))


def change(topic: str, add: Sequence[object], remove: Sequence[object]) -> Changed:
    """Add and remove followers by their user ids. An item that names no user is refused alone."""
    joining, not_added = _find(add, "add.userId")
    leaving, not_removed = _find(remove, "remove.userId")
    if both := joining.keys() & leaving.keys():
        raise Invalid("remove", f"Names {leaving[min(both)]}, whom `add` names too.")
    # Adding before removing, each in the order of ids, keeps simultaneous calls from deadlocking.
    with transaction.atomic():
        added = SQL.run("add", topic=topic, recipients=sorted(joining)) if joining else 0
        removed = SQL.run("remove", topic=topic, recipients=sorted(leaving)) if leaving else 0
    return Changed(added, removed, not_added + not_removed)


def page(topic: str, *, before: int | None, limit: int) -> list[tuple[int, str]]:
    """Return followers' recipient ids and user ids, the newest users first."""
    return SQL.rows("page", topic=topic, before=LAST_KEY if before is None else before, limit=limit)


def topics_of(recipient: Recipient) -> list[str]:
    theirs = Follower.objects.filter(recipient=recipient)
    return sorted(theirs.values_list("topic", flat=True))


def _find(items: Sequence[object], field: str) -> tuple[dict[int, str], list[Refused]]:
    """Return the user ids by their recipient ids, and the items that are refused."""
    named, found, refused = {}, {}, []
    for row, item in enumerate(items, 1):
        try:
            named[row] = values.identifier(item)
        except ValueError as error:
            refused.append(Refused(row, field, str(error)))
    recipients = ids.find(list(named.values())) if named else []
    for (row, user_id), recipient in zip(named.items(), recipients, strict=True):
        if recipient:
            found[recipient] = user_id
        else:
            refused.append(Refused(row, field, "No user has this id."))
    return found, sorted(refused)
