"""The people of a broadcast, as its fan-outs see them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from campaigns.lists import rows
from campaigns.lists.models import RecipientList
from campaigns.targeting.audiences import why_not_selected
from campaigns.targeting.selection import Selection
from campaigns.topics.followers import Followers
from notifier.errors import Conflict
from notifier.models import Fanout, Recipient
from notifier.notifications import audiences

NAME = "broadcast"


class Parameters(TypedDict):
    """What each fan-out stores. It has topics, a list or a match."""

    topics: list[str]
    list_id: int | None
    match_key: str | None
    # These are recipient ids, which name nobody once the person is erased.
    excluded: list[int]


class BroadcastAudience(audiences.Audience):
    def __init__(self, fanout: Fanout) -> None:
        super().__init__(fanout)
        given: Parameters = fanout.parameters
        self._people = (
            Followers(given["topics"])
            if given["topics"]
            else Selection(list_id=given["list_id"], match_key=given["match_key"])
        )
        self._list_id = given["list_id"]
        self._excluded = frozenset(given["excluded"])
        self._just_found: list[int] = []

    def keys(self, after: int, through: int, limit: int | None = None) -> list[int]:
        # Reading more makes up for those who are left out, as a short answer means the range's end.
        found = self._people.keys(after, through, limit and limit + len(self._excluded))
        self._just_found = [key for key in found if key not in self._excluded][:limit]
        return self._just_found

    def variables(self, recipients: Sequence[int]) -> Mapping[int, tuple[Any, ...]]:
        if self._list_id and self.fanout.notification.variable_names:
            return {key: (row,) for key, row in rows.load(self._list_id, recipients).items()}
        if recipients != self._just_found:
            # This is a retry, and they may have unfollowed since the first attempt.
            recipients = self._people.among(recipients)
        return dict.fromkeys(recipients, ())

    def why_not(self, recipient: Recipient) -> str | None:
        if recipient.pk in self._excluded:
            return "Its caller left them out by their user id."
        if isinstance(self._people, Selection):
            return why_not_selected(self._people, recipient)
        if self._people.among([recipient.pk]):
            return None
        return f"They follow none of its topics: {', '.join(self._people.topics)}."


def protect_list(instance: RecipientList, **_: Any) -> None:
    """Refuse to delete a list under a broadcast, which would then finish without its people."""
    if Fanout.objects.filter(
        closed_at=None, audience=NAME, parameters__list_id=instance.pk
    ).exists():
        raise Conflict("list_in_use", "A broadcast to this list is still going out.")
