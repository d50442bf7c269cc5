"""A campaign and singles to the inbox during a drill, each of which must leave one item."""

import time
from collections import Counter
from itertools import count

from tests.drills.traffic import insist
from tests.harness.inbox import inbox_campaign, inbox_type, items

_ITEMS_OF_CAMPAIGN = """
SELECT r.user_id FROM notifier_inboxitem i
JOIN notifier_notification n ON n.id = i.notification JOIN notifier_recipient r ON r.id = i.recipient
WHERE n.origin ->> 'campaignId' = %s
"""  # noqa: E501


class Inboxes:
    def __init__(self, stack, crowd):
        self._stack, self._crowd = stack, crowd
        self._reader, self._type = stack.api.user()["userId"], inbox_type(stack.api)
        self._accepted = []

    def start_campaign(self, seconds):
        api = self._stack.api
        self._campaign = inbox_campaign(api, self._crowd, windowSeconds=int(seconds * 0.75)).start()

    def send_singles(self, until):
        for number in count():
            body = {"userId": self._reader, "type": self._type, "idempotencyKey": str(number)}
            answer = insist(self._stack.api, "POST", "/notifications", body)
            self._accepted.append(answer.json()["notificationId"])
            if time.time() > until or len(self._accepted) == 1000:
                return
            time.sleep(0.3)

    def breaches(self):
        listed = items(self._stack.api, self._reader, "?limit=1000")
        singles = Counter(item["notificationId"] for item in listed)
        yield from _not_once("singles", singles, self._accepted)
        rows = self._stack.sql(_ITEMS_OF_CAMPAIGN, [str(self._campaign.id)])
        yield from _not_once("people", Counter(user_id for (user_id,) in rows), self._crowd)
        if (counts := self._campaign.counts) != {"audience": len(rows), "sent": len(rows)}:
            yield f"The inbox campaign wrote {len(rows)} items, but counts {counts}"


def _not_once(what, found, owed):
    missing, extra = Counter(owed) - found, found - Counter(owed)
    if missing or extra:
        yield f"In the inbox, {len(missing)} {what} have no item, and {len(extra)} one too many"
