"""Who should hear what about one match, in sets and lists. It shares no code with the product."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.harness.matches import ALERT, REMINDER

SQUADS = (set("abcdef"), set("uvwxyz"))
LEAD, NOTICEABLE, MOST_ALERTS = 1800, 300, 3


@dataclass
class Try:
    # sent, unknown or failed.
    outcome: str
    named: set
    start: float
    # No reminder has begun since for a much earlier start.
    holds: bool = True
    # It failed, and at some moment since they were not owed it.
    excused: bool = False


class Model:
    def __init__(self, follows):
        self.follows = follows
        self.now, self.start, self.cancelled = 0, None, False
        self.picks, self.sides = defaultdict(set), None
        # Each person's last try at each message: (REMINDER, its round) or (ALERT, its place).
        self.tries = defaultdict(dict)
        self.round, self.starts_given, self.has_moved = 0, [], False
        # Who has to be tried, if they are owed the message. Others who are owed it may be.
        self.due = {REMINDER: set(), ALERT: set()}

    def enter(self, fan, players):
        if set(players) == self.picks.get(fan, set()):
            return
        self.picks[fan] = set(players)
        if not players:
            self.due[REMINDER].discard(fan)
        (self.due[ALERT].add if self.follows else self.due[ALERT].discard)(fan)

    def announce(self, *sides):
        before = self.sides and self._absentees()
        self.sides = sides
        if self._absentees() != before:
            self.due[ALERT] = set(self.picks)

    def move(self, start, cancelled):
        self.start, self.cancelled, self.has_moved = start, cancelled, True

    def excuse_failures(self):
        for fan, tries in self.tries.items():
            for message, last in tries.items():
                last.excused |= last.outcome == "failed" and self.owed(fan, message[0]) != message

    def retry(self):
        self.excuse_failures()
        for fan, tries in self.tries.items():
            for (kind, _), last in tries.items():
                if last.outcome == "failed" and not last.excused:
                    self.due[kind].add(fan)

    def tick(self):
        """A reminder that is due begins. After a much earlier start, it is a new round."""
        self.excuse_failures()
        if self.has_moved and self.is_reminding:
            for tries in self.tries.values():
                for last in tries.values():
                    last.holds &= last.start <= self.start + NOTICEABLE
            if self.follows and max(self.starts_given, default=0) > self.start + NOTICEABLE:
                self.round, self.starts_given = self.round + 1, []
            self.starts_given.append(self.start)
            self.has_moved = False
            self.due[REMINDER] = {fan for fan, picks in self.picks.items() if picks}

    @property
    def is_on(self):
        return self.start is not None and not self.cancelled

    @property
    def is_reminding(self):
        return self.is_on and self.start - LEAD <= self.now

    def absent(self, fan):
        return self.picks[fan] & self._absentees()

    def benched(self, fan):
        named = "".join(filter(None, self.sides or ()))
        return {player for player in self.picks[fan] if player.upper() in named}

    def owed(self, fan, kind):
        """The message of this kind that they are owed now, if any."""
        if not self.is_on or not self.picks[fan]:
            return None
        spent = {key: last for key, last in self.tries[fan].items() if last.outcome != "failed"}
        if kind == REMINDER:
            starts = [last.start for (each, _), last in spent.items() if each == REMINDER]
            if any(not self.follows or start <= self.start + NOTICEABLE for start in starts):
                return None
            return (REMINDER, self.round) if self.is_reminding else None
        told = self.told(fan)
        if not self.absent(fan) - told or (told and not self.follows):
            return None
        places = range(MOST_ALERTS if self.follows else 1)
        return next(((ALERT, n) for n in places if (ALERT, n) not in spent), None)

    def told(self, fan):
        # A reminder that may not have arrived is not trusted with an absence.
        trusted = {(ALERT, "sent"), (ALERT, "unknown"), (REMINDER, "sent")}
        tries = self.tries[fan].items()
        return set().union(*(t.named for (kind, _), t in tries if (kind, t.outcome) in trusted))

    def was_reminded(self, fan):
        tries = self.tries[fan].items()
        return any(kind == REMINDER and last.outcome != "failed" for (kind, _), last in tries)

    def tried(self, fan, kind, outcome):
        message = self.owed(fan, kind)
        assert message, f"{fan} was not owed a {kind}"
        self.tries[fan][message] = Try(outcome, self.absent(fan), self.start)
        self.due[kind].discard(fan)
        return self.tries[fan][message]

    def check_nobody_waits(self):
        for kind, fans in self.due.items():
            assert [fan for fan in fans if self.owed(fan, kind)] == [], f"never tried: {kind}"
        if self.is_on:
            self.due = {REMINDER: set(), ALERT: set()}

    def counts(self, kind):
        """Whoever needed no new reminder counts by their old one."""
        self.excuse_failures()
        return Counter(
            "excused" if last.excused else last.outcome
            for tries in self.tries.values()
            for (each, number), last in tries.items()
            if each == kind
            if kind == ALERT or number == self.round or (last.holds and last.outcome != "failed")
        )

    def _absentees(self):
        sides = zip(SQUADS, self.sides or (None, None), strict=True)
        return set().union(*(squad - set(named.lower()) for squad, named in sides if named))
