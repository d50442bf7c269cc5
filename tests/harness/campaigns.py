from collections import Counter
from datetime import UTC, datetime, time, timedelta
from uuid import uuid4
from zoneinfo import ZoneInfo

from tests.harness.api import new_phone
from tests.harness.waiting import wait_until

ENDINGS = ("sent", "failed", "unknown", "skipped", "notReached", "pending")


def wording(channel, body):
    parts = {
        "push": {"title": "Sale", "body": body},
        "email": {"subject": "Sale", "text": body},
        "sms": {"body": body},
        "inbox": {"title": "Sale", "body": body},
    }
    return {channel: parts[channel]}


def people(api, size, *, prefix="shopper", **columns):
    """Imports users whose token is their id, as is their mailbox's name. Returns the ids."""
    ids = [f"{prefix}-{uuid4().hex[:6]}-{number}" for number in range(size)]
    rows = [["userId", "pushToken", "email", "phone", *columns]]
    rows += [[user, user, f"{user}@example.com", new_phone(), *columns.values()] for user in ids]
    csv = "".join(",".join(row) + "\n" for row in rows)
    api.call("POST", "/users/import", raw=csv, content_type="text/csv")
    return ids


def received(sandbox):
    """How many pushes or mails each of `people` got."""
    return Counter(message["to"].removesuffix("@example.com") for message in sandbox.messages())


def once_each(user_ids):
    return Counter(user_ids)


class Campaign:
    """A draft, made and run through the API. `audience` may be a list of user ids."""

    def __init__(self, api, audience, channel="push", body="Half price", **more):
        self.api = api
        draft = {
            "name": "Spring sale",
            "channel": channel,
            "audience": {"userIds": audience} if isinstance(audience, list) else audience,
        }
        if not more.keys() & {"variants", "templates"}:
            draft["templates"] = {"en": wording(channel, body)}
        self.created = api.call("POST", "/campaigns", draft | more)
        self.id = self.created["campaignId"]
        self.path = f"/campaigns/{self.id}"

    def do(self, action, body=None):
        return self.api.call("POST", f"{self.path}/{action}", body)

    def attempt(self, action, body=None):
        return self.api.request("POST", f"{self.path}/{action}", body)

    def start(self):
        self.do("start")
        return self

    def edit(self, **changes):
        return self.api.call("PATCH", self.path, changes)

    def read(self):
        """Every look also checks that the counts add up."""
        document = self.api.get(self.path)
        counts = document["counts"]
        assert min(counts.values()) >= 0, counts
        assert sum(counts[name] for name in ENDINGS) == counts["audience"]
        return document

    @property
    def counts(self):
        """Those that are not zero."""
        return {name: count for name, count in self.read()["counts"].items() if count}

    def reaches(self, state, workers=None):
        wait = workers.run_until if workers else wait_until
        return wait(lambda: (document := self.read())["state"] == state and document)


def next_clock_change(*, forward):
    """The next day on which New York's clocks go forward, or back."""

    def offset(day):
        return datetime.combine(day, time(12), ZoneInfo("America/New_York")).utcoffset()

    days = (datetime.now(UTC).date() + timedelta(ahead) for ahead in range(2, 400))
    change = timedelta(hours=1 if forward else -1)
    return next(day for day in days if offset(day) - offset(day - timedelta(1)) == change)
