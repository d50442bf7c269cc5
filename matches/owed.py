"""The rule for who is owed a message: until teams lock, what a person was last told is true.

Their deliveries are the only record of what they were told. A run sends to whoever is owed when
their turn comes, so running again is always safe.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from matches.models import Match, MatchJob
from matches.team_sheets import Place, TeamSheet
from notifier.codes import Status
from notifier.models import Fanout

Kind = MatchJob.Kind
# Those of a person's players who are out or on the bench, by id.
Sidelined = Mapping[str, Place]

MOST_ALERTS = 3
# How long a reminder counts for. It is a minute short of a day, so that a match put off by exactly
# a day always gets a new one.
ONE_DAY = timedelta(days=1, minutes=-1)
# A smaller move is not worth a push.
_NOTICEABLE = timedelta(minutes=5)

# Not to be sent again: it has gone out, or may have.
_SPENT = frozenset({Status.SENDING, Status.SENT, Status.DELIVERED, Status.UNKNOWN})
_MISSED = frozenset({Status.FAILED, Status.SKIPPED})


class Start(NamedTuple):
    """When a match starts. A delayed or a cancelled one has no time."""

    at: datetime | None
    is_cancelled: bool

    @classmethod
    def of(cls, match: Match) -> "Start":
        return cls(None if match.cancelled else match.starts_at, match.cancelled)

    @classmethod
    def given_by(cls, run: Fanout) -> "Start":
        left = run.parameters["seconds_left"]
        at = None if left is None else run.starts_at + timedelta(seconds=left)
        return cls(at, run.parameters.get("cancelled", False))

    def as_parameters(self, now: datetime) -> dict[str, Any]:
        left = (self.at - now).total_seconds() if self.at else None
        return {"seconds_left": left, "cancelled": self.is_cancelled}

    def is_near(self, other: "Start") -> bool:
        return abs(self.at - other.at) <= _NOTICEABLE if self.at and other.at else self == other

    def is_later_than(self, other: "Start") -> bool:
        return bool(self.at and other.at and self.at - other.at > _NOTICEABLE)


class Message(NamedTuple):
    """One delivery, with what it said."""

    kind: str
    notification: int
    run: int
    status: int
    start: Start
    # The players whom it named, by id.
    players: Mapping[str, Place]
    all_in: bool


@dataclass
class Told:
    """What a person believes after their messages."""

    messages: Sequence[Message]
    # There are two if the last message may not have arrived.
    starts: set[Start] = field(default_factory=set)
    # Likewise for each player who was named. None stands for not having heard of him.
    places: dict[str, set[Place | None]] = field(default_factory=dict)
    all_in: bool = False
    # The notifications of the alerts that they have had.
    alerts: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        for message in self.messages:
            if message.status in _SPENT:
                self._hear(message)

    def knows_is_out(self, player: str) -> bool:
        return self.places.get(player) == {Place.OUT}

    def corrections(self, sidelined: Sidelined, sheet: TeamSheet) -> dict[str, Place]:
        """Return the true places of the players of whom they believe something false.

        Bad news matters only if they hold the player. Good news may make them want him back.
        """
        wrong = dict(sidelined) if self.all_in else {}
        for player, believed in self.places.items():
            place = sheet.place(player)
            others = [other for other in believed if other and other != place]
            if place and others and (player in sidelined or place > min(others)):
                wrong[player] = place
        return wrong

    def _hear(self, message: Message) -> None:
        # A reminder that is in doubt is not trusted with news: an alert or an update repeats it.
        if message.kind != Kind.REMINDER or message.status != Status.UNKNOWN:
            self.starts.clear()
            self.places |= {player: set() for player in message.players}
        self.starts.add(message.start)
        for player, place in message.players.items():
            self.places.setdefault(player, {None}).add(place)
        if message.kind != Kind.UPDATE:
            self.all_in = message.all_in
        if message.kind == Kind.ALERT:
            self.alerts.add(message.notification)


class Truth(NamedTuple):
    """How a match stands as a run sees it."""

    now: datetime
    start: Start
    sheet: TeamSheet
    most_alerts: int
    # The runs whose people need no other reminder.
    reminders: Collection[int]
    # The other kinds that were going out when this run began, each with its first run, if any.
    beside: Mapping[str, int | None]


def why_not(kind: str, told: Told, sidelined: Sidelined, truth: Truth) -> str | None:
    """Return why someone with these players is not owed a message, or None if they are."""
    if reason := _RULES[kind](told, sidelined, truth):
        return reason
    for other, since in truth.beside.items():
        if not _RULES[other](told, sidelined, truth) and not _was_missed(told, other, since):
            name = "reminder" if other == Kind.REMINDER else "alert"
            return f"Their {name} was still to come, and carries the same news."
    return None


def _why_no_reminder(told: Told, sidelined: Sidelined, truth: Truth) -> str | None:
    if any(m.run in truth.reminders and m.status in _SPENT for m in told.messages):
        return "They had been reminded less than a day before."
    return None


def _why_no_alert(told: Told, sidelined: Sidelined, truth: Truth) -> str | None:
    # A correction goes however many alerts they have had.
    if told.corrections(sidelined, truth.sheet):
        return None
    absent = [player for player, place in sidelined.items() if place == Place.OUT]
    if not absent:
        return "None of their players is absent."
    if all(map(told.knows_is_out, absent)):
        return "They had already been told of their absent players."
    if len(told.alerts) >= truth.most_alerts:
        return "They had had as many alerts as the match allows."
    return None


def _why_no_update(told: Told, sidelined: Sidelined, truth: Truth) -> str | None:
    if not told.starts:
        return "They had not been told a start, so there was nothing to correct."
    wrong = [start for start in told.starts if not start.is_near(truth.start)]
    if not wrong:
        return "What they were last told of the start was still true."
    if all(start.at and truth.now - start.at > ONE_DAY for start in wrong):
        return "The start that they were told had passed over a day before."
    return None


_RULES = {
    Kind.REMINDER.value: _why_no_reminder,
    Kind.ALERT.value: _why_no_alert,
    Kind.UPDATE.value: _why_no_update,
}


def _was_missed(told: Told, kind: str, since: int | None) -> bool:
    return since is not None and any(
        m.kind == kind and m.run >= since and m.status in _MISSED for m in told.messages
    )


def still_valid(reminders: Iterable[Fanout], now: datetime) -> set[int]:
    """Return the reminder's fan-outs whose people need no other reminder."""
    return {run.pk for run in reminders if now - run.starts_at < ONE_DAY}
