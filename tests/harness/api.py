import json
from datetime import UTC, datetime, timedelta
from itertools import count
from uuid import uuid4

import requests
from django.test import Client
from django.utils.encoding import iri_to_uri

from tests.harness.waiting import wait_until

_numbers = count()


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def new_phone():
    """In the sandbox, a number that ends in 0404 has no WhatsApp."""
    return f"+1202{2_000_000 + next(n for n in _numbers if n % 10_000 != 404)}"


class Api:
    """Notifier's API as a caller uses it: over HTTP if it has a URL, or else in this process."""

    def __init__(self, key, url=None, headers=None):
        self.key = key
        self.url = url
        self.headers = headers or {}

    def request(
        self, method, path, body=None, *, raw=None, content_type="application/json", headers=None
    ):
        data = raw if raw is not None else "" if body is None else json.dumps(body)
        data = data.encode() if isinstance(data, str) else data
        headers = {"Authorization": f"Bearer {self.key}", **self.headers, **(headers or {})}
        if self.url is None:
            # Imported here, since drills and benchmarks run without Django's settings.
            from notifier.api.routing import decode_path
            from tests.harness.contract import check_answer

            as_the_site_does = {"PATH_INFO": decode_path(iri_to_uri(path.partition("?")[0]))}
            response = Client().generic(
                method, path, data, content_type, headers=headers, **as_the_site_does
            )
            check_answer(method, path, response)
            return response
        headers["Content-Type"] = content_type
        return requests.request(method, self.url + path, data=data, headers=headers, timeout=120)

    def call(self, method, path, body=None, **options):
        """The answer to a request that must succeed."""
        response = self.request(method, path, body, **options)
        assert response.status_code < 300, response.content
        return response.json() if response.content else None

    def get(self, path):
        return self.call("GET", path)

    def user(self, *, tokens=None, **fields):
        """A new user with a verified mailbox, a number and a device, unless told otherwise."""
        user_id = f"user-{uuid4().hex[:10]}"
        fields = {"email": f"{user_id}@example.com", "phone": new_phone()} | fields
        fields.setdefault("emailVerified", bool(fields["email"]))
        self.call("PUT", f"/users/{user_id}", fields)
        tokens = [f"{user_id}-token"] if tokens is None else tokens
        for token in tokens:
            self.call("POST", f"/users/{user_id}/devices", {"token": token, "platform": "fcm"})
        return {"userId": user_id, "token": tokens[0] if tokens else None, **fields}

    def crowd(self, size):
        """Imports users whose tokens are their ids, and returns the ids."""
        prefix = f"fan-{uuid4().hex[:6]}"
        ids = [f"{prefix}-{number}" for number in range(size)]
        rows = "userId,pushToken\n" + "".join(f"{user_id},{user_id}\n" for user_id in ids)
        self.call("POST", "/users/import", raw=rows, content_type="text/csv")
        return ids

    def prefer(self, user, type, channel, enabled):
        choice = {"type": type, "channel": channel, "enabled": enabled}
        return self.call("PUT", f"/users/{user['userId']}/preferences", choice)

    def define(self, channels=("push",), *, priority="transactional", body="Hello", **policy):
        """A new type with the same text on every channel. Returns its key."""
        key = f"type-{uuid4().hex[:10]}"
        parts = {
            "push": {"title": "Title", "body": body},
            "email": {"subject": "Subject", "text": body},
            "sms": {"body": body},
        }
        type = {"priority": priority, "channels": list(channels), "templates": {"en": parts}}
        self.call("PUT", f"/types/{key}", type | policy)
        return key

    def raise_code_limits(self):
        """For tests that send many codes to few numbers. The limits still count every one."""
        type = self.get("/types/login_code")
        limits = [limit | {"count": 1_000_000} for limit in type["limits"]]
        self.call("PUT", "/types/login_code", type | {"limits": limits})

    def notify(self, user, type, data=None, **more):
        body = {
            "userId": user["userId"],
            "type": type,
            "data": data or {},
            "idempotencyKey": uuid4().hex,
        }
        return self.call("POST", "/notifications", body | more)["notificationId"]

    def notification(self, notification_id):
        return self.get(f"/notifications/{notification_id}")

    def final(self, notification_id):
        """Waits until nothing more will be sent."""
        return wait_until(lambda: (n := self.notification(notification_id))["final"] and n)

    def match(self, user_ids, *, players=("p1",)):
        """A match without a time yet, which these users have entered. Returns its id."""
        match_id = f"match-{uuid4().hex[:10]}"
        self.schedule(match_id, None)
        teams = [{"teamId": "1", "players": list(players)}]
        for start in range(0, len(user_ids), 10_000):
            entries = [
                {"userId": user, "teams": teams} for user in user_ids[start : start + 10_000]
            ]
            self.call("POST", f"/matches/{match_id}/entries", {"entries": entries})
        return match_id

    def schedule(self, match_id, starts_in, **more):
        starts_at = None if starts_in is None else in_seconds(starts_in)
        body = {"name": "North v South", "startsAt": starts_at, "windowSeconds": 0} | more
        return self.call("PUT", f"/matches/{match_id}", body)

    def job(self, match_id, kind="lineup_reminder"):
        return next(job for job in self.get(f"/matches/{match_id}")["jobs"] if job["kind"] == kind)


def outcomes(notification):
    """Each delivery as (channel, status, reason), in a fixed order."""
    lines = [(d["channel"], d["status"], d["reason"]) for d in notification["deliveries"]]
    return sorted(lines, key=str)
