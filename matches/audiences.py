"""The audiences of a match's messages.

They read entries and deliveries, and `owed.py` judges them.
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from functools import cached_property
from itertools import chain
from typing import Any

import orjson
from django.utils import timezone

from matches import jobs, lineups, owed
from matches.models import Lineup, Match, MatchJob
from matches.players import NumberedTeams
from matches.variables import NAMES, Roster, Values, Variables
from notifier.models import Fanout, Notification, Recipient
from notifier.notifications import audiences
from notifier.sql import Statements

SQL = Statements(__file__)

ENTRANTS = "entrants"
ENTRANTS_WITH_ABSENT_PLAYERS = "entrants_with_absent_players"
NO_TEAM = "They have no team in this match."
_REMINDED = "They had been reminded less than a day before, for an earlier start time."

# How many people to judge at once, which bounds the memory that planning takes.
_PAGE = 5000
_NOTHING_SAID = Variables(0, False, 0, 0, 0)
# A delivery's recipient, notification, fan-out, status and variables.
_Sent = tuple[int, int, int, int, Variables]


class _MatchAudience(audiences.Audience):
    """The base of the reminder's and the alert's audiences.

    A worker makes a new one for each chunk, and reads the lineup once. If a newer lineup arrives
    after that, it raises the notification's revision, and the chunk is rendered again.
    """

    unspread_up_to = 1000
    _just_found: list[int] | None = None

    @abstractmethod
    def _candidates(self, after: int, through: int, limit: int) -> list[int]:
        """Return the ids in a range who may be owed this message."""

    @abstractmethod
    def _not_owed(self, recipients: Sequence[int]) -> Mapping[int, str]:
        """Return the recipients to skip, each with the reason that support sees."""

    @abstractmethod
    def _add_history(self, variables: dict[int, Values], roster: Roster) -> None:
        """Adjust each person's variables to what they have been told before."""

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

    def variables(self, recipients: Sequence[int]) -> Mapping[int, tuple[Any, ...]]:
        if recipients != self._just_found:
            # A retry or a replay: anything may have changed since the first attempt.
            recipients = [] if self.why_outdated() else self._owed(recipients)
        notification, entries = self.fanout.notification, self._entries(recipients)
        minutes = max(1, round((notification.expires_at - timezone.now()).total_seconds() / 60))
        roster = Roster(self._lineup, _picked(entries))
        variables = roster.variables(entries, minutes)
        self._add_history(variables, roster)
        return variables

    def why_not(self, recipient: Recipient) -> str | None:
        if not self._entries([recipient.pk]):
            return NO_TEAM
        return self._not_owed([recipient.pk]).get(recipient.pk)

    def why_outdated(self) -> str | None:
        if self._match.cancelled:
            return "The match is cancelled."
        if self._match.starts_at != self.fanout.notification.expires_at:
            return "The match has moved, and this message is for the old start."
        return None

    def _owed(self, recipients: Sequence[int]) -> list[int]:
        left_out = self._not_owed(recipients) if recipients else {}
        return [recipient for recipient in recipients if recipient not in left_out]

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
    def _reminder(self) -> MatchJob | None:
        return jobs.find(self._match_id, MatchJob.Kind.REMINDER)

    @cached_property
    def _reminder_runs(self) -> list[Fanout]:
        """Return the reminder's fan-outs on this channel, since each channel is judged apart."""
        if self._reminder is None:
            return []
        return list(jobs.runs(self._reminder).filter(channel=self.fanout.channel))


class Entrants(_MatchAudience):
    """The reminder's audience: everyone who has a team in the match, and is owed a reminder."""

    def __init__(self, fanout: Fanout) -> None:
        super().__init__(fanout)
        self._told_a_later_start: set[int] = set()

    def _candidates(self, after: int, through: int, limit: int) -> list[int]:
        bounds = {"after": after, "through": through, "limit": limit}
        return SQL.column("entrants", match=self._match_id, **bounds)[0]

    def _not_owed(self, recipients: Sequence[int]) -> Mapping[int, str]:
        if self.fanout.parameters.get("is_first"):
            return {}
        others = [run for run in self._reminder_runs if run.pk != self.fanout.pk]
        standing = owed.still_valid(others, self._match, self.fanout.starts_at)
        too_late = {run.pk for run in others if owed.gave_too_late_a_start(run, self._match)}
        days = _days(run.notification_id for run in others if run.pk in standing | too_late)
        reasons = {}
        for recipient, messages in _messages(
            _sent(recipients, days, self.fanout.channel), None
        ).items():
            if owed.is_reminded(messages, standing):
                reasons[recipient] = _REMINDED
            elif owed.is_reminded(messages, too_late):
                self._told_a_later_start.add(recipient)
        return reasons

    def _add_history(self, variables: dict[int, Values], roster: Roster) -> None:
        if "starts_earlier" in self.fanout.notification.variable_names:
            for recipient, values in variables.items():
                variables[recipient] = (*values, recipient in self._told_a_later_start)


class EntrantsWithAbsentPlayers(_MatchAudience):
    """The audience of the first, second or third alert: the entrants who are owed it."""

    def __init__(self, fanout: Fanout) -> None:
        super().__init__(fanout)
        self._already_named: dict[int, frozenset[str]] = {}

    def _candidates(self, after: int, through: int, limit: int) -> list[int]:
        if self._lineup is None:
            return []
        return SQL.column(
            "entrants_who_may_be_owed",
            match=self._match_id,
            present=self._lineup.playing,
            edited_for=self.fanout.parameters.get("edited_for"),
            after=after,
            through=through,
            limit=limit,
        )[0]

    def variables(self, recipients: Sequence[int]) -> Mapping[int, tuple[Any, ...]]:
        # They may have mended their teams in the moment since they were found.
        at = NAMES.index("absent_count")
        return {
            person: variables
            for person, variables in super().variables(recipients).items()
            if variables[at]
        }

    def _not_owed(self, recipients: Sequence[int]) -> Mapping[int, str]:
        entries = self._entries(recipients)
        reminders = (run.notification_id for run in self._reminder_runs)
        sent = _sent(recipients, _days(chain(reminders, self._alert.alerts)), self.fanout.channel)
        named = chain.from_iterable(variables.absent_numbers for *_, variables in sent)
        roster = Roster(self._lineup, chain(_picked(entries), named))
        messages, reasons = _messages(sent, roster), {}
        for recipient in recipients:
            held = chain.from_iterable(entries.get(recipient, {}).values())
            absent = roster.ids(roster.absent.intersection(held))
            theirs = messages.get(recipient, ())
            if reason := owed.why_no_alert(absent, theirs, self._alert):
                reasons[recipient] = reason
            elif told := owed.already_named(theirs, self._alert):
                self._already_named[recipient] = told
        return reasons

    def _add_history(self, variables: dict[int, Values], roster: Roster) -> None:
        for recipient in variables.keys() & self._already_named.keys():
            told = self._already_named[recipient]
            variables[recipient] = roster.with_news_first(variables[recipient], told)

    @cached_property
    def _alert(self) -> owed.Alert:
        match, began, runs = self._match, self.fanout.starts_at, self._reminder_runs
        job, reminder = jobs.find(match, MatchJob.Kind.ALERT), self._reminder
        own = self.fanout.notification_id
        has_fired = reminder is not None and reminder.status == MatchJob.Status.FIRED
        since = reminder.fanout_id if reminder and has_fired else None
        return owed.Alert(
            run=self.fanout.pk,
            notification=own,
            follows_changes=match.follow_changes,
            alerts=job.notifications if job and own in job.notifications else [own],
            reminders={run.pk for run in runs if owed.still_counts(run.starts_at, match, began)},
            standing_reminders=owed.still_valid(runs, match, began),
            beside_reminder=self.fanout.parameters["beside_reminder"],
            reminding=min((run.pk for run in runs if since and run.pk >= since), default=None),
        )


def _picked(entries: Mapping[int, NumberedTeams]) -> Iterable[int]:
    return chain.from_iterable(chain.from_iterable(map(dict.values, entries.values())))


def _days(notifications: Iterable[int]) -> dict[int, date]:
    return dict(Notification.objects.filter(pk__in=set(notifications)).values_list("pk", "day"))


def _sent(recipients: Collection[int], days: Mapping[int, date], channel: int) -> list[_Sent]:
    """Return these people's deliveries of the notifications whose days are given."""
    wanted = {"notifications": list(days), "days": list(set(days.values())), "channel": channel}
    (found,) = SQL.column("messages", recipients=list(recipients), **wanted) if days else ["[]"]
    return [
        (
            recipient,
            notification,
            run,
            status,
            Variables(*(variables or _NOTHING_SAID)[: len(NAMES)]),
        )
        for recipient, notification, run, status, variables in orjson.loads(found)
    ]


def _messages(sent: Iterable[_Sent], roster: Roster | None) -> dict[int, list[owed.Message]]:
    """Group deliveries by recipient. Without a roster, they do not say which players they named."""
    messages = defaultdict(list)
    for recipient, notification, run, status, variables in sent:
        absent = roster.ids(variables.absent_numbers) if roster else ()
        messages[recipient].append(
            owed.Message(notification, run, status, variables.absent_count, absent)
        )
    return messages
