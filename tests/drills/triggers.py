"""Users' events during a drill, each batch repeated until it is answered, against a model."""

import random
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from tests.drills.traffic import insist
from tests.harness.inbox import inbox_type, items
from tests.harness.trigger_model import Model

PEOPLE = 12
_RULES = {
    # These wait until the faults have ended, so the model knows just what they send.
    "later": {"event": "a", "afterSeconds": 3600, "unless": ["b"], "once": False},
    "reverse": {"event": "b", "afterSeconds": 3600, "unless": ["c"], "once": True},
    # And nothing can stop these.
    "each": {"event": "c", "afterSeconds": 0, "unless": [], "once": False},
    "first": {"event": "a", "afterSeconds": 0, "unless": [], "once": True},
    # Its claims race the events that stop it.
    "racing": {"event": "a", "afterSeconds": 1, "unless": ["b"], "once": False},
}
_FALL_DUE = """
UPDATE notifier_pending SET due_at = now() WHERE due_at > now() AND notification_id IN (
    SELECT notification_id FROM notifier_triggeredmessage
)
"""


class Triggers:
    def __init__(self, stack, seed):
        self._stack, self._api, self._chance = stack, stack.api, random.Random(f"{seed} triggers")
        # The seeds share a stack, and an event may have only so many triggers.
        self._tag, self._start = uuid4().hex[:6], datetime.now(UTC)
        self._models = {user: Model(_RULES) for user in self._api.crowd(PEOPLE)}
        for name, rule in _RULES.items():
            names = {"event": self._tag + rule["event"]}
            names["unless"] = [self._tag + each for each in rule["unless"]]
            parts = {"title": name, "body": "{{ at }}"}
            inbox_type(self._api, parts, priority="bulk", trigger=rule | names)
        # When the request that stopped each (user, type, event's time) was answered.
        self._stopped_at = {}

    def send_events(self, until):
        reported = []
        while time.time() < until:
            batch = [self._event() for _ in range(self._chance.randint(1, 6))]
            batch += self._chance.sample(reported, min(len(reported), 1))
            reported += batch
            body = {"events": [self._as_json(*event) for event in batch]}
            answer = insist(self._api, "POST", "/events/batch", body)
            answered_at = datetime.now(UTC)
            assert not any(answer.json()["results"]), answer.text
            for user, model in self._models.items():
                before = set(model.waiting)
                model.report([(name, at) for who, name, at in batch if who == user])
                stopped = before - set(model.waiting)
                self._stopped_at |= {(user, *message): answered_at for message in stopped}
            time.sleep(self._chance.uniform(0, 0.5))

    def end_waits(self):
        self._stack.sql(_FALL_DUE)

    def breaches(self):
        for user, model in self._models.items():
            lines = self._api.get(f"/users/{user}/notifications?limit=1000")
            claimed_at = {line["notificationId"]: line["sentAt"] for line in lines}
            arrived = Counter()
            for item in items(self._api, user, "?limit=1000"):
                message = item["title"], int(item["body"])
                stopped_at = self._stopped_at.get((user, *message))
                claim = datetime.fromisoformat(claimed_at[item["notificationId"]])
                # One that was claimed in time has won its race, once.
                if stopped_at and message[0] == "racing" and claim < stopped_at:
                    model.waiting.append(message)
                    del self._stopped_at[user, *message]
                arrived[message] += 1
            if arrived != (expected := Counter(model.waiting)):
                extra, missing = [*arrived - expected], [*expected - arrived]
                yield f"Triggers sent {user} {extra} against the model, and not {missing}"

    def _event(self):
        """Its time is in tenths of a second, and up to a second late, so ties and swaps occur."""
        tenths = (datetime.now(UTC) - self._start) // timedelta(seconds=0.1)
        user, name = self._chance.choice([*self._models]), self._chance.choice("aabc")
        return user, name, tenths - self._chance.randint(0, 10)

    def _as_json(self, user, name, at):
        moment = (self._start + at * timedelta(seconds=0.1)).isoformat()
        return {"userId": user, "name": self._tag + name, "at": moment, "data": {"at": at}}
