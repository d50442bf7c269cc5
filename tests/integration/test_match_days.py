"""Random match days. Each message must be one that the model owes, and none may stay owed."""

import os
import random
import re
import time
from datetime import datetime

import pytest

from notifier.codes import Status
from notifier.errors import Conflict
from notifier.fanout import planning
from notifier.models import Chunk, DeadLetter, Notification, NotificationType, Recipient
from notifier.sending import dead_letters
from tests.harness.match_model import BENCH, NOTICEABLE, OUT, PLAYING, Model
from tests.harness.matches import KINDS, UPDATE, Match, let_time_pass, players_said_to_be, settle
from tests.harness.workers import Workers

SEEDS = range(int(os.environ.get("MATCH_DAYS", "3")))
STEPS = 40
PAUSE, STARTS_IN = 21, [1790, 1664, 1370, 950, 7200, None]


class Day(Workers):
    """Makes each change to the product and the model, and compares them after every task."""

    def __init__(self, api, sandbox, seed):
        super().__init__()
        self.api, self.sandbox, self.random = api, sandbox, random.Random(seed)
        self.model, self.match, self.fans = Model(follows=seed % 3 > 0), Match(api), api.crowd(6)
        self.messages_seen, self.letters, self.skipped = 0, {}, 0

    def edit(self, fans=None):
        for fan in fans or self.random.sample(self.fans, 2):
            players = sorted(
                self.random.sample("abcdefuvwxyz", self.random.choice([0, 2, 3, 4, 4]))
            )
            self.match.enter({fan: [players] if players else []})
            self.model.enter(fan, players)
            print("  enter", fan, players)

    def announce(self):
        sides = [self._side("abcdef"), self._side("uvwxyz")]
        self.match.announce(*sides, force=True)
        self.model.announce(*sides)
        print("  sides", sides)

    def _side(self, squad):
        out, benched, *playing = self.random.sample(squad, len(squad))
        named = "".join(playing) + benched.upper() + self.random.choice(["", "", out])
        return self.random.choice([named, named, None])

    def move(self, starts=STARTS_IN, cancelled=False):
        seconds = self.random.choice(starts)
        if seconds is None and self.model.start is None:
            seconds = starts[0]
        moved = self.match.start_in(seconds, cancelled=cancelled, followChanges=self.model.follows)
        start = seconds and datetime.fromisoformat(moved["startsAt"]).timestamp() + self.skipped
        self.model.move(start, cancelled)
        print("  start in", seconds, "cancelled" * cancelled)

    def move_later_and_back(self):
        for seconds in (950, 1790, self.random.choice([950, 1370])):
            self.move(starts=[seconds])
            self.send_all()

    def cancel(self):
        self.move(cancelled=True)

    def fail(self):
        fault = self.random.choice(["error", "error", "take_and_500"])
        self.sandbox.switch("fcm", fault=fault, faultCalls=self.random.randint(1, 2))

    def send_a_little(self):
        self.step(queues=["control"])
        self.run_one("transactional.push")

    def send_all(self):
        self.skipped += PAUSE
        let_time_pass(seconds=PAUSE)
        settle(self, self.match)
        self.run_until(lambda: not Chunk.objects.filter(stale=True).exists())
        self.model.check_nobody_waits()
        for job in self.api.get(self.match.path)["jobs"]:
            if job["status"] == "finished":
                counts, expected = job["counts"], self.model.counts(job["kind"])
                missed = counts["failed"] + counts["skipped"]
                assert (counts["sent"], counts["unknown"], counts["audience"] - missed) == (
                    expected["sent"],
                    expected["unknown"],
                    expected["sent"] + expected["unknown"],
                ), job
                assert 0 <= missed - expected["failed"] <= expected["excused"], job

    def retry(self):
        self.send_all()
        answer = self.api.request("POST", f"{self.match.path}/retry-failed")
        assert answer.status_code == 200 or not self.model.is_on
        if answer.status_code == 200:
            self.model.retry()
            self.send_all()

    def replay(self):
        self.send_all()
        for letter in DeadLetter.objects.filter(status=Status.FAILED).order_by("recipient_id")[:1]:
            try:
                dead_letters.replay(letter.key, author="On-call")
            except Conflict:
                return
            self.send_all()

    def settle_unknown(self):
        self.send_all()
        for letter in DeadLetter.objects.filter(status=Status.UNKNOWN).order_by("recipient_id")[:1]:
            arrived = self.random.random() < 0.5
            dead_letters.settle_unknown(letter.key, arrived=arrived, author="On-call")
            self.letters[letter.pk].outcome = "sent" if arrived else "failed"
            self.letters |= dict.fromkeys(self._new_letters().values_list("pk", flat=True))

    def tick(self):
        self.model.now = time.time() + self.skipped
        self.model.tick()
        super().tick()

    def run_one(self, queue):
        self.model.excuse_failures()
        if not super().run_one(queue):
            return False
        outcomes = {}
        for letter in self._new_letters():
            fan = Recipient.objects.get(pk=letter.recipient_id).user_id
            kind = Notification.objects.get(pk=letter.notification_id).type.key
            outcomes[fan, kind] = letter
        for message in self.sandbox.messages()[self.messages_seen :]:
            self.messages_seen += 1
            fan, kind = message["to"], KINDS[message["data"]["kind"]]
            self._check_text(fan, kind, f"{message['title']}. {message['body']}")
            if (fan, kind) not in outcomes:
                self.model.tried(fan, kind, "sent")
        for (fan, kind), letter in outcomes.items():
            print("  ", fan, kind, Status(letter.status).code)
            self.letters[letter.pk] = self.model.tried(fan, kind, Status(letter.status).code)
        return True

    def _new_letters(self):
        return DeadLetter.objects.exclude(pk__in=self.letters)

    def _check_text(self, fan, kind, text):
        print("  ", fan, text)
        model, starts = self.model, self.model.starts_believed(fan)
        if not model.is_on:
            assert f"is {model.true_start}" in text
            return
        later = [s for s in starts if not isinstance(s, str) and s > model.start + NOTICEABLE]
        assert ("on again" in text) == ("cancelled" in starts)
        assert bool(re.search("brought forward|starts earlier", text)) == (
            bool(later) and "cancelled" not in starts
        )
        hours, minutes = (re.search(rf"(\d+) {unit}", text) for unit in ("hour", "minute"))
        left = 3600 * int(hours[1] if hours else 0) + 60 * int(minutes[1] if minutes else 0)
        assert abs(model.start - time.time() - self.skipped - left) < 60
        if kind == UPDATE:
            return
        for what, place in {
            "not playing": OUT,
            "on the bench": BENCH,
            "playing after all": PLAYING,
        }.items():
            players = {player for player, its in model.news(fan).items() if its == place}
            said = players_said_to_be(text, what)
            if len(players) > 3:
                assert said.pop() == f"{len(players) - 3} more"
            assert (len(said), set(said) - players) == (min(3, len(players)), set())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_day(api, sandbox, monkeypatch, seed):
    monkeypatch.setattr(planning, "CHUNK_SIZE", 2)
    monkeypatch.setattr("notifier.fanout.chunks.SLICE_SECONDS", 0)
    NotificationType.objects.update(
        max_attempts=1, cap_count=None, cap_seconds=None, on_unknown="hold"
    )
    day = Day(api, sandbox, seed)
    weights = {
        day.edit: 5,
        day.announce: 5,
        day.move: 3,
        day.move_later_and_back: 1,
        day.cancel: 0.5,
        day.fail: 3,
        day.send_a_little: 6,
        day.send_all: 2,
        day.retry: 0.5,
        day.replay: 1,
        day.settle_unknown: 1,
    }
    day.edit(day.fans)
    day.move()

    for step in day.random.choices(list(weights), list(weights.values()), k=STEPS):
        print(step.__name__)
        step()

    sandbox.switch("fcm", fault="none")
    day.move(starts=STARTS_IN[:1])
    day.retry()
    assert not any(job["counts"]["failed"] for job in api.get(day.match.path)["jobs"])
    assert all(day.model.tries[fan] for fan in day.fans if day.model.picks.get(fan))
