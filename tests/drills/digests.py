"""Events during a drill, each of which must be in exactly one digest, or be known to be in none."""

import random
import time
from collections import defaultdict
from itertools import count

from tests.drills.traffic import insist
from tests.harness.inbox import inbox_type, items

# Short, so that many events arrive as a window closes.
_DIGEST = {"windowSeconds": 1, "maxItems": 1000}
_TEXT = {"title": "Digest", "body": "{{ count }}{% for i in items %} e{{ i.number }}{% endfor %}"}


class Digests:
    def __init__(self, stack, seed):
        self._stack, self._api, self._chance = stack, stack.api, random.Random(f"{seed} digests")
        self._user = self._api.user()
        # By two channels, so that two workers race to close each digest.
        self._type = inbox_type(
            self._api,
            channels=["inbox", "push"],
            digest=_DIGEST,
            templates={"en": {"inbox": _TEXT, "push": _TEXT}},
        )
        # By each one's marker: its id, and whether its cancel was granted.
        self._ids, self._cancelled = {}, set()

    def send_events(self, until):
        for number in count():
            body = {"userId": self._user["userId"], "type": self._type, "data": {"number": number}}
            answer = insist(self._api, "POST", "/notifications", body | {"idempotencyKey": number})
            self._ids[f"e{number}"] = id = answer.json()["notificationId"]
            time.sleep(self._chance.uniform(0, 0.4))
            if self._chance.random() < 0.2:
                answer = insist(self._api, "DELETE", f"/notifications/{id}")
                if answer.json()["status"] == "cancelled":
                    self._cancelled.add(f"e{number}")
            if time.time() > until:
                return

    def breaches(self):
        owed, pushed = defaultdict(list), set()
        for marker, id in self._ids.items():
            event = self._api.notification(id)
            if not event["final"] or (event["status"] == "cancelled") != (
                marker in self._cancelled
            ):
                yield f"An event did not end as its caller was told: {event}"
            if marker not in self._cancelled:
                owed[event["digestId"]].append(marker)
            if any((d["channel"], d["status"]) == ("push", "sent") for d in event["deliveries"]):
                pushed.add(event["digestId"])
        texts = {digest: " ".join([str(len(own)), *own]) for digest, own in owed.items()}
        inbox = items(self._api, self._user["userId"], "?limit=1000")
        written = sorted((item["notificationId"], item["body"]) for item in inbox)
        if written != sorted(texts.items()):
            yield f"The digests in the inbox are {written}, but the events say {texts}"
        messages = self._stack.sandbox.messages()
        pushes = {message["body"] for message in messages if message["to"] == self._user["token"]}
        if not {texts[digest] for digest in pushed} <= pushes <= set(texts.values()):
            yield f"The digests that were pushed are {pushes}, but the events say {texts}"
