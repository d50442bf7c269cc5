"""Who should hear what about one match, in sets and lists. It shares no code with the product."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.harness.matches import ALERT, REMINDER, UPDATE

SQUADS = (set("abcdef"), set("uvwxyz"))
OUT, BENCH, PLAYING = 1, 2, 3
LEAD, NOTICEABLE, MOST_ALERTS = 1800, 300, 3


@dataclass
class Try:
    # sent, unknown or failed.
    outcome: str
    # A time, "delayed" or "cancelled".
    start: float | str
    # What it said of each player whom it named.
    places: dict
    all_in: bool
    # It failed, and at some moment since they were not owed it.
    excused: bool = False


class Model:
    def __init__(self, follows):
        self.follows, self.most_alerts = follows, MOST_ALERTS if follows else 1
        self.now, self.start, self.cancelled = 0, None, False
        self.picks, self.sides = defaultdict(set), (None, None)
        # Each person's last try at each message, the oldest first. A message is (REMINDER, 0),
        # (ALERT, its place) or (UPDATE, the number of the move).
        self.tries = defaultdict(dict)
        self.moves, self.has_moved = 0, False
        # Who has to be tried, if they are owed the message. Others who are owed it may be.
        self.due = defaultdict(set)

    def enter(self, fan, players):
        if set(players) == self.picks.get(fan, set()):
            return
        if not self.picks[fan] or not players:
            # Whoever was away when a run passed them is not looked for again.
            for fans in self.due.values():
                fans.discard(fan)
        self.picks[fan] = set(players)
        if self.absent(fan):
            self.due[ALERT].add(fan)

    def announce(self, *sides):
        before = self._places()
        self.sides = sides
        if self._places() != before:
            self.due[ALERT] = self._entrants()

    def move(self, start, cancelled):
        self.start, self.cancelled, self.has_moved = start, cancelled, True
        self.moves += 1
        self.due[UPDATE] = self._entrants()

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
        """A reminder that is due begins."""
        self.excuse_failures()
        if self.has_moved and self.is_reminding:
            self.has_moved = False
            self.due[REMINDER] = self._entrants()

    @property
    def is_on(self):
        return self.start is not None and not self.cancelled

    @property
    def is_reminding(self):
        return self.is_on and self.start - LEAD <= self.now

    @property
    def true_start(self):
        return "cancelled" if self.cancelled else self.start or "delayed"

    def absent(self, fan):
        return {player for player in self.picks[fan] if self._places().get(player) == OUT}

    def told(self, fan):
        """Those who they surely think are out."""
        return {player for player, places in self._beliefs(fan).items() if places == {OUT}}

    def corrections(self, fan):
        """The players of whom they were told something false that matters to them."""
        beliefs, of_players = self._beliefs(fan), [t for k, _, t in self._heard(fan) if k != UPDATE]
        if of_players and of_players[-1].all_in:
            for player in self.picks[fan]:
                beliefs[player].add(PLAYING)
        return {
            player
            for player, place in self._places().items()
            for believed in beliefs[player] - {None, place}
            if player in self.picks[fan] or place > believed
        }

    def news(self, fan):
        """What a reminder or an alert must say of each player."""
        places = self._places()
        sidelined = {player for player in self.picks[fan] if places.get(player, PLAYING) < PLAYING}
        return {player: places[player] for player in sidelined | self.corrections(fan)}

    def starts_believed(self, fan):
        starts = []
        for _, is_trusted, last in self._heard(fan):
            starts = [last.start] if is_trusted else [*starts, last.start]
        return starts

    def is_true(self, start):
        if isinstance(start, str) or not self.is_on:
            return start == self.true_start
        return abs(start - self.start) <= NOTICEABLE

    def owed(self, fan, kind):
        """The message of this kind that they are owed now, if any."""
        if not self.picks[fan]:
            return None
        if kind == UPDATE:
            return None if all(map(self.is_true, self.starts_believed(fan))) else (kind, self.moves)
        spent = {key for key, last in self.tries[fan].items() if last.outcome != "failed"}
        if kind == REMINDER:
            return (kind, 0) if self.is_reminding and (kind, 0) not in spent else None
        has_room = sum(each == ALERT for each, _ in spent) < self.most_alerts
        is_news = self.absent(fan) - self.told(fan) and has_room
        if self.is_on and (is_news or self.corrections(fan)):
            return next((kind, n) for n in range(99) if (kind, n) not in spent)
        return None

    def tried(self, fan, kind, outcome):
        message = self.owed(fan, kind)
        assert message, f"{fan} was not owed a {kind}"
        places = {} if kind == UPDATE else self.news(fan)
        self.tries[fan].pop(message, None)
        last = Try(
            outcome,
            self.true_start,
            places,
            all(self.sides) and min(places.values(), default=PLAYING) == PLAYING,
        )
        self.tries[fan][message] = last
        self.due[kind].discard(fan)
        return last

    def check_nobody_waits(self):
        for kind, fans in self.due.items():
            assert [fan for fan in fans if self.owed(fan, kind)] == [], f"never tried: {kind}"
        self.due[UPDATE].clear()
        if self.is_on:
            self.due.clear()

    def counts(self, kind):
        self.excuse_failures()
        return Counter(
            "excused" if last.excused else last.outcome
            for tries in self.tries.values()
            for (each, _), last in tries.items()
            if each == kind
        )

    def _heard(self, fan):
        """Each message that may have arrived. A reminder that is in doubt is not trusted."""
        return [
            (kind, (kind, last.outcome) != (REMINDER, "unknown"), last)
            for (kind, _), last in self.tries[fan].items()
            if last.outcome != "failed"
        ]

    def _beliefs(self, fan):
        """The places that they may think each player has. None is that they have not heard."""
        beliefs = defaultdict(lambda: {None})
        for _, is_trusted, last in self._heard(fan):
            for player, place in last.places.items():
                beliefs[player] = {place} if is_trusted else beliefs[player] | {place}
        return beliefs

    def _entrants(self):
        return {fan for fan, picks in self.picks.items() if picks}

    def _places(self):
        return {
            player: PLAYING if player in named else BENCH if player.upper() in named else OUT
            for squad, named in zip(SQUADS, self.sides, strict=True)
            if named
            for player in squad
        }
