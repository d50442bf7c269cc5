"""The audiences of a match's messages. They gather the facts, and `owed.py` judges them."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import ClassVar

import orjson
from django.utils import timezone

from matches import lineups, owed, players, variables
from matches.history import History
from matches.models import Lineup, Match, MatchJob
from matches.owed import Sidelined, Start, Told
from matches.players import NumberedTeams
from matches.variables import Roster, Values, Variables
from notifier.models import Fanout, Recipient
from notifier.notifications import audiences
from notifier.sql import Statements

SQL = Statements(__file__)

Kind = MatchJob.Kind

NO_TEAM = "They have no team in this match."
# How many people to judge at once, which bounds the memory that planning takes.
_PAGE = 5000
_NOTHING = Told(())


class Entrants(audiences.Audience):
    """Those who have a team in a match, and are owed one kind of message.

    A worker makes a new one for each chunk, and reads the lineup once. If a newer lineup arrives
    after that, it raises the notification's revision, and the chunk is rendered again.
    """

    kind: ClassVar[str]
    unspread_up_to = 1000

    def __init__(self, fanout: Fanout) -> None:
        super().__init__(fanout)
        self._just_found: list[int] | None = None
        self._told: dict[int, Told] = {}

    def keys(self, after: int, through: int, limit: int | None = None) -> list[int]:
        keys: list[int] = []
        page = limit or _PAGE
        while True:
            candidates = self._candidates(after, through, page)
            keys += self._owed(candidates)
            if len(candidates) < page or (limit and len(keys) >= limit):
                self._just_found = keys[:limit]
                return self._just_found
            after = candidates[-1]

    def variables(self, recipients: Sequence[int]) -> Mapping[int, Values]:
        if recipients != self._just_found:
            # A retry or a replay: anything may have changed since the first attempt.
            recipients = [] if self.why_outdated() else self._owed(recipients)
        start = Start.given_by(self.fanout).at
        minutes = max(1, round((start - timezone.now()).total_seconds() / 60)) if start else 0
        return self._variables(recipients, minutes)

    def why_not(self, recipient: Recipient) -> str | None:
        if not self._entries([recipient.pk]):
            return NO_TEAM
        return self._not_owed([recipient.pk]).get(recipient.pk)

    def why_outdated(self) -> str | None:
        if Start.given_by(self.fanout) == Start.of(self._match):
            return None
        if self._match.cancelled:
            return "The match is cancelled."
        return "The match has moved, and this message is for the old start."

    @abstractmethod
    def _needs_teams(self) -> bool:
        """Return whether a person's players can decide if they are owed this message."""

    def _candidates(self, after: int, through: int, limit: int) -> list[int]:
        """Return the ids in a range who may be owed this message."""
        bounds = {"after": after, "through": through, "limit": limit}
        return SQL.column("entrants", match=self._match_id, **bounds)[0]

    def _owed(self, recipients: Sequence[int]) -> list[int]:
        left_out = self._not_owed(recipients) if recipients else {}
        return [recipient for recipient in recipients if recipient not in left_out]

    def _not_owed(self, recipients: Sequence[int]) -> Mapping[int, str]:
        """Return the recipients to skip, each with the reason that support sees."""
        entries = self._entries(recipients) if self._needs_teams() else {}
        history = History(recipients, self._other_runs)
        roster = Roster(self._lineup, chain(_picked(entries), history.players()))
        told, reasons = history.told(roster), {}
        for recipient in recipients:
            held = chain.from_iterable(entries.get(recipient, {}).values())
            if reason := self._judge(told.get(recipient, _NOTHING), roster.sidelined(held)):
                reasons[recipient] = reason
            elif recipient in told:
                self._told[recipient] = told[recipient]
        return reasons

    def _judge(self, told: Told, sidelined: Sidelined) -> str | None:
        return owed.why_not(self.kind, told, sidelined, self._truth)

    def _variables(self, recipients: Sequence[int], minutes_left: int) -> dict[int, Values]:
        entries = self._entries(recipients)
        changed = self._lineup.changed if self._lineup else ()
        roster = Roster(self._lineup, chain(_picked(entries), changed))
        values = roster.variables(entries, minutes_left)
        for recipient in values.keys() & self._told.keys():
            told = self._told[recipient]
            values[recipient] = roster.with_news(values[recipient], told, self._truth.start)
        return values

    def _entries(self, recipients: Sequence[int]) -> dict[int, NumberedTeams]:
        (found,) = SQL.column("teams", match=self._match_id, recipients=list(recipients))
        return dict(orjson.loads(found))

    @property
    def _match_id(self) -> int:
        return self.fanout.parameters["match"]

    @cached_property
    def _match(self) -> Match:
        return Match.objects.get(pk=self._match_id)

    @cached_property
    def _lineup(self) -> Lineup | None:
        return lineups.latest(self._match_id)

    @cached_property
    def _jobs(self) -> dict[str, MatchJob]:
        return {job.kind: job for job in MatchJob.objects.filter(match=self._match_id)}

    @cached_property
    def _other_runs(self) -> dict[Fanout, str]:
        """Return the match's other fan-outs on this channel, each with its kind.

        What this one has sent to one of a person's devices must still go to the others.
        """
        kinds = {pk: kind for kind, job in self._jobs.items() for pk in job.notifications}
        runs = Fanout.objects.filter(notification__in=kinds, channel=self.fanout.channel)
        others = runs.exclude(pk=self.fanout.pk).select_related("notification")
        return {run: kinds[run.notification_id] for run in others}

    @cached_property
    def _truth(self) -> owed.Truth:
        began = self.fanout.starts_at
        reminders = (run for run, kind in self._other_runs.items() if kind == Kind.REMINDER)
        return owed.Truth(
            now=began,
            start=Start.given_by(self.fanout),
            sheet=lineups.sheet(self._lineup),
            most_alerts=owed.MOST_ALERTS if self._match.follow_changes else 1,
            reminders=owed.still_valid(reminders, began),
            beside={
                kind: self._jobs[kind].first_current_run
                for kind in self.fanout.parameters.get("beside", ())
            },
        )


class OwedReminder(Entrants):
    kind = Kind.REMINDER

    def _needs_teams(self) -> bool:
        return False

    def _not_owed(self, recipients: Sequence[int]) -> Mapping[int, str]:
        # The usual reminder is the first, and corrects nothing. It need not read anyone's history.
        start = Start.given_by(self.fanout)
        has_changed = (self._lineup and self._lineup.changed) or any(
            kind == Kind.REMINDER or not start.is_near(Start.given_by(run))
            for run, kind in self._other_runs.items()
        )
        return super()._not_owed(recipients) if has_changed else {}


class OwedAlert(Entrants):
    """Those whose next alert this is: a first, a second and so on each have a notification."""

    kind = Kind.ALERT

    def _needs_teams(self) -> bool:
        return True

    def _candidates(self, after: int, through: int, limit: int) -> list[int]:
        if self._lineup is None:
            return []
        return SQL.column(
            "entrants_who_may_be_owed",
            match=self._match_id,
            players=self._players_in_question,
            any_changed=bool(self._lineup.changed),
            edited_for=self.fanout.parameters.get("edited_for"),
            after=after,
            through=through,
            limit=limit,
        )[0]

    def _judge(self, told: Told, sidelined: Sidelined) -> str | None:
        if reason := super()._judge(told, sidelined):
            return reason
        still_to_have = (pk for pk in self._jobs[self.kind].notifications if pk not in told.alerts)
        if self.fanout.notification_id != next(still_to_have, None):
            return "This alert is for people who have had another number of alerts for the match."
        return None

    def _variables(self, recipients: Sequence[int], minutes_left: int) -> dict[int, Values]:
        # They may have mended their teams in the moment since they were found.
        return {
            recipient: values
            for recipient, values in super()._variables(recipients, minutes_left).items()
            if Variables(*values).places()
        }

    @cached_property
    def _players_in_question(self) -> list[int]:
        """Return the numbers of the absent, and of those whose place has changed."""
        absent = players.numbers(self._match_id, lineups.sheet(self._lineup).is_absent)
        return [*absent, *(self._lineup.changed if self._lineup else ())]


class OwedUpdate(Entrants):
    kind = Kind.UPDATE

    def _needs_teams(self) -> bool:
        return Kind.ALERT in self._truth.beside

    def _variables(self, recipients: Sequence[int], minutes_left: int) -> dict[int, Values]:
        start = self._truth.start
        return {
            recipient: variables.of_update(self._told[recipient], start, minutes_left)
            for recipient in recipients
        }


# Each fan-out stores its audience's name.
NAMES = {
    Kind.REMINDER.value: "entrants",
    Kind.ALERT.value: "entrants_with_absent_players",
    Kind.UPDATE.value: "entrants_told_another_start",
}
BY_NAME: dict[str, type[Entrants]] = {
    NAMES[audience.kind]: audience for audience in (OwedReminder, OwedAlert, OwedUpdate)
}


def _picked(entries: Mapping[int, NumberedTeams]) -> Iterable[int]:
    return chain.from_iterable(chain.from_iterable(map(dict.values, entries.values())))
