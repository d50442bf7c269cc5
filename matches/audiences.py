"""Who a match's messages go to, and what each person is told."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any

import orjson
from django.utils import timezone

from matches import jobs
from matches.models import Entry, Lineup, MatchJob
from notifier.models import Notification, Recipient
from notifier.notifications import audiences
from notifier.sql import Statements

SQL = Statements(__file__)

ENTRANTS = "entrants"
ENTRANTS_WITH_ABSENT_PLAYERS = "entrants_with_absent_players"
FACT_NAMES = ("minutes_left", "lineup_known", "absent_count", "teams_affected", "lineup_version")
NO_TEAM = "They have no team in this match."
# Someone who was reminded this recently is not reminded again when the match moves. It is a minute
# short of a day, so that a match put off by exactly a day always gets a new reminder.
ONE_DAY = timedelta(days=1, minutes=-1)


class _MatchAudience(audiences.Audience):
    """What the reminder's and the alert's audiences share.

    A worker makes a new one for each chunk, and reads the lineup once. If a newer lineup arrives
    after that, it raises the notification's revision, and the chunk is rendered again.
    """

    unspread_up_to = 1000
    _last_keys: list[int] | None = None

    @abstractmethod
    def _candidates(self, after: int, through: int, limit: int | None) -> list[int]:
        """The ids in a range whom the message is meant for, told already or not."""

    def keys(self, after: int, through: int, limit: int | None = None) -> list[int]:
        keys: list[int] = []
        while True:
            candidates = self._candidates(after, through, limit)
            keys += self._untold(candidates)
            if limit is None or len(candidates) < limit or len(keys) >= limit:
                self._last_keys = keys[:limit]
                return self._last_keys
            after = candidates[-1]

    def facts(self, recipients: Sequence[int]) -> Mapping[int, tuple[Any, ...]]:
        # The people whom `keys` has just returned need no second check. Those of a retry do.
        untold = recipients if recipients == self._last_keys else self._untold(recipients)
        (found,) = SQL.column("teams", match=self._match, recipients=untold)
        entries = orjson.loads(found)
        seconds_left = (self.fanout.notification.expires_at - timezone.now()).total_seconds()
        minutes = max(1, round(seconds_left / 60))
        if self._lineup is None:
            return {recipient: (minutes, False, 0, 0, 0) for recipient, _ in entries}
        playing, version = frozenset(self._lineup.playing), self._lineup.version
        facts = {}
        for recipient, teams in entries:
            affected = [team for team in teams.values() if not playing.issuperset(team)]
            absent = set().union(*affected) - playing
            facts[recipient] = minutes, True, len(absent), len(affected), version
        return facts

    def why_not(self, recipient: Recipient) -> str | None:
        if not Entry.objects.filter(match=self._match, recipient=recipient).exists():
            return NO_TEAM
        return None

    def _told(self, recipients: Sequence[int]) -> set[int]:
        """The people to leave out, because another send has told them or is about to."""
        told: set[int] = set()
        for earlier in self.fanout.parameters["except_reached"]:
            told.update(*SQL.column("reached_between", recipients=list(recipients), **earlier))
        return told

    def _untold(self, recipients: Sequence[int]) -> list[int]:
        told = self._told(recipients) if recipients else set()
        return [recipient for recipient in recipients if recipient not in told]

    @property
    def _match(self) -> int:
        return self.fanout.parameters["match"]

    @cached_property
    def _lineup(self) -> Lineup | None:
        lineups = Lineup.objects.filter(match=self._match).only("version", "playing")
        return lineups.order_by("version").last()


class Entrants(_MatchAudience):
    """The reminder's audience: everyone who has a team in the match."""

    def why_not(self, recipient: Recipient) -> str | None:
        if self._told([recipient.pk]):
            return "They had been reminded less than a day before, for an earlier start time."
        return super().why_not(recipient)

    def _candidates(self, after: int, through: int, limit: int | None) -> list[int]:
        bounds = {"after": after, "through": through, "limit": limit}
        return SQL.column("entrants", match=self._match, **bounds)[0]


class EntrantsWithAbsentPlayers(_MatchAudience):
    """The alert's audience: entrants who have picked a player who is not playing.

    While the reminder is going out, people who are still waiting for it are left out, since it
    will give them the same news. If it then misses some of them, a second run alerts those.
    """

    def facts(self, recipients: Sequence[int]) -> Mapping[int, tuple[Any, ...]]:
        at = FACT_NAMES.index("absent_count")
        return {person: facts for person, facts in super().facts(recipients).items() if facts[at]}

    def why_not(self, recipient: Recipient) -> str | None:
        if reason := super().why_not(recipient):
            return reason
        if not self._candidates(recipient.pk - 1, recipient.pk, 1):
            return "All their players are in the lineup."
        if self._left_to_reminder([recipient.pk], beside=False):
            return "Their reminder had already told them of their absent players."
        if self._left_to_reminder([recipient.pk], self.fanout.parameters["beside_reminder"]):
            return "Their reminder was still to come, and carries the same news."
        return None

    def _candidates(self, after: int, through: int, limit: int | None) -> list[int]:
        if self._lineup is None:
            return []
        bounds = {"after": after, "through": through, "limit": limit}
        return SQL.column(
            "entrants_with_absent_players",
            match=self._match,
            playing=self._lineup.playing,
            **bounds,
        )[0]

    def _told(self, recipients: Sequence[int]) -> set[int]:
        beside = self.fanout.parameters["beside_reminder"]
        return super()._told(recipients) | self._left_to_reminder(recipients, beside)

    def _left_to_reminder(self, recipients: Sequence[int], beside: bool) -> set[int]:
        if self._reminder is None:
            return set(recipients) if beside else set()
        (left,) = SQL.column(
            "left_to_reminder",
            recipients=list(recipients),
            notification=self._reminder.pk,
            day=self._reminder.day,
            absent_count_at=FACT_NAMES.index("absent_count"),
            beside=beside,
        )
        return set(left)

    @cached_property
    def _reminder(self) -> Notification | None:
        """The match's reminder, if it began less than a day before this alert."""
        job = jobs.find(self._match, MatchJob.Kind.REMINDER)
        if job and job.fanout and self.fanout.starts_at - job.fanout.starts_at < ONE_DAY:
            return job.fanout.notification
        return None
