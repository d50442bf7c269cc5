"""What callers do to a drill: bad rows, stalls, a flood, heavy requests and erasures."""

import base64
import json
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from urllib.parse import urlsplit

import psycopg

from tests.drills.traffic import insist
from tests.harness.api import Api, in_seconds
from tests.harness.campaigns import people
from tests.harness.waiting import wait_until

FLOOD = 2000
# Stored behind the API's back, since it refuses them.
_BAD_WORDING = ("{% if %}", "{{ [[1] * 10**5] * 10**5 }}")
_NEW_KEY = """
from notifier.api import api_keys
from notifier.models import Caller
print(api_keys.issue(Caller.objects.create(name="flooder"), ["send"])[1])
"""
_LEFT = """
SELECT 'a message id' FROM notifier_delivery WHERE recipient = ANY(%(ids)s) AND message_id IS
    NOT NULL
UNION SELECT 'an event' FROM notifier_deliveryevent WHERE recipient_id = ANY(%(ids)s)
UNION SELECT 'a provider message' FROM notifier_providermessage WHERE recipient_id = ANY(%(ids)s)
UNION SELECT 'a dead letter' FROM notifier_deadletter WHERE recipient_id = ANY(%(ids)s)
UNION SELECT 'a cap counter' FROM notifier_capcounter WHERE recipient = ANY(%(ids)s)
UNION SELECT 'an address' FROM notifier_address WHERE recipient_id = ANY(%(ids)s)
"""


@cache
def _flooder(stack):
    key = stack.command("shell", "--no-imports", "-c", _NEW_KEY).stdout.split()[-1]
    return Api(key, stack.api.url)


class Nuisances:
    def __init__(self, stack, seed):
        self._stack, self._api, self._chance = stack, stack.api, random.Random(f"{seed} nuisances")
        self._flooder, self._user = _flooder(stack), stack.api.user()
        self._flood_type, self._mail_type = stack.api.define(), stack.api.define(["email"])
        self._bad_types = [stack.api.define(["sms"], priority="critical") for _ in _BAD_WORDING]
        self._bulk_type, self._lost = stack.api.define(priority="bulk"), stack.api.user()
        stack.sql(
            "UPDATE notifier_recipient SET timezone = 'Mars/Olympus', quiet_start = '01:00',"
            " quiet_end = '02:00' WHERE user_id = %s",
            [self._lost["userId"]],
        )
        self._leavers = people(stack.api, 40)
        found = stack.sql(
            "SELECT id FROM notifier_recipient WHERE user_id = ANY(%s)", [self._leavers]
        )
        self._leavers_keys = [key for (key,) in found]
        self._poisoned = {}

    def run(self, until):
        """Each once, in a seeded order."""
        acts = [self._poison, self._stall, self._flood, self._erase, self._burden]
        gap = (until - time.time()) / 8
        for act in self._chance.sample(acts, len(acts)):
            time.sleep(self._chance.uniform(0, gap))
            act()

    def breaches(self):
        for id, reason in self._poisoned.items():
            [delivery] = self._api.notification(id)["deliveries"]
            if (delivery["status"], delivery["reason"]) != ("failed", reason):
                yield f"A bad row did not fail with {reason}: {delivery}"
        for (what,) in self._stack.sql(_LEFT, {"ids": self._leavers_keys}):
            yield f"An erasure left {what}"

    def _poison(self):
        self._poisoned[self._notify(self._lost, self._bulk_type)] = "internal_error"
        for type, source in zip(self._bad_types, _BAD_WORDING, strict=True):
            id = self._notify(self._user, type, sendAt=in_seconds(3600))
            wait_until(lambda type=type, source=source: self._spoil(type, source))
            self._poisoned[id] = "template_error"

    def _spoil(self, type, source):
        """Breaks a type's stored wording, and makes its message due."""
        with suppress(psycopg.OperationalError):
            return self._stack.sql(
                """
                WITH type AS (SELECT id, template_version_id FROM notifier_notificationtype
                    WHERE key = %s),
                spoiled AS (
                    UPDATE notifier_template SET parts = %s
                    WHERE channel = 3 AND template_version_id = (SELECT template_version_id
                        FROM type)
                ), due AS (
                    UPDATE notifier_pending SET due_at = now()
                    WHERE stream & 65535 = (SELECT id FROM type)
                )
                TABLE type
                """,
                [type, json.dumps({"body": source})],
            )

    def _stall(self):
        site = urlsplit(self._api.url)
        half = b"POST /webhooks/x HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 100\r\n\r\n{"
        with ExitStack() as clients:
            with suppress(OSError):
                for _ in range(40):
                    client = socket.create_connection((site.hostname, site.port), timeout=5)
                    clients.enter_context(client).sendall(half)
            time.sleep(5)

    def _flood(self):
        body = {"userId": self._user["userId"], "type": self._flood_type}
        for start in range(0, FLOOD, 500):
            bodies = [body | {"idempotencyKey": start + n} for n in range(500)]
            insist(self._flooder, "POST", "/notifications/batch", {"notifications": bodies})

    def _burden(self):
        """Posts a mail of 10 MB, and at once four large bodies that are refused."""
        content = base64.b64encode(self._chance.randbytes(10 << 20)).decode()
        file = {"filename": "a.pdf", "contentType": "application/pdf", "content": content}
        nested = {"userIds": [[[]]] * 1_000_000}
        with ThreadPoolExecutor() as threads:
            asked = [threads.submit(self._notify, self._user, self._mail_type, attachments=[file])]
            asked += [
                threads.submit(insist, self._api, "PUT", "/lists/x", nested, also=(413,))
                for _ in range(4)
            ]
        for request in asked:
            request.result()

    def _erase(self):
        campaign = {
            "name": "Leavers",
            "channel": "email",
            "templates": {"en": {"email": {"subject": "Stay", "text": "Please"}}},
            "audience": {"userIds": self._leavers},
            "maxFailurePercent": 100,
            "idempotencyKey": self._leavers[0],
        }
        id = insist(self._api, "POST", "/campaigns", campaign).json()["campaignId"]
        insist(self._api, "POST", f"/campaigns/{id}/start")
        for user_id in self._leavers:
            # A 404 answers the repeat of an erasure whose first answer was lost.
            insist(self._api, "DELETE", f"/users/{user_id}", also=(404,))

    def _notify(self, user, type, **more):
        body = {"userId": user["userId"], "type": type, "idempotencyKey": "1"} | more
        return insist(self._api, "POST", "/notifications", body).json()["notificationId"]
