"""What callers do during a drill, and their own record of it."""

import random
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from uuid import uuid4

import requests

from tests.harness.api import in_seconds

CALLERS = 3
SINGLES_PER_SECOND = 15
CROWD = 2000
PAUSE_SECONDS = 6

_NOTICE = {"template": "{{ 'Copy' if is_resend else 'notice' }}", "parameters": ["{{ text }}"]}
_WHATSAPP_NOTICE = {
    "priority": "transactional",
    "channels": ["whatsapp"],
    "mandatory": True,
    "templates": {"en": {"whatsapp": _NOTICE}},
}


@dataclass
class Call:
    began: float
    ended: float
    # None when the site did not answer.
    status: int | None


@dataclass
class Single:
    id: str
    type: str
    user: dict
    asked_at: float
    expires_at: float | None


class Traffic:
    def __init__(self, api, seed):
        self._api = api
        self._seed = seed
        self._numbers = count()
        self.tag = f"drill{uuid4().hex[:6]}"
        # A third have no mailbox, so that their charge notices go by SMS.
        self.users = [api.user(**({} if n % 3 else {"email": None})) for n in range(24)]
        api.raise_code_limits()
        api.call("PUT", "/types/whatsapp_notice", _WHATSAPP_NOTICE)
        self.crowd = api.crowd(CROWD)
        self.match_id = api.match(self.crowd)
        self.campaign_id = None
        self.calls = []
        # By the marker that each one's text carries.
        self.singles = {}
        # When each token's opt-out returned.
        self.opt_outs = {}
        self.pause = None

    def start_fanouts(self, seconds):
        self._api.schedule(self.match_id, 1800, windowSeconds=int(seconds))
        push = {"title": "{% if is_resend %}Copy: {% endif %}Offer", "body": f"{self.tag}offer"}
        campaign = {
            "name": self.tag,
            "channel": "push",
            "templates": {"en": {"push": push}},
            "audience": {"userIds": self.crowd},
            "windowSeconds": int(seconds * 0.75),
            "expiresAt": in_seconds(3600),
            # It would rightly pause itself during a provider's fault, and wait for a person.
            "maxFailurePercent": 100,
        }
        self.campaign_id = self._api.call("POST", "/campaigns", campaign)["campaignId"]
        self._api.call("POST", f"/campaigns/{self.campaign_id}/start")

    def send_singles(self, caller, until):
        chance = random.Random(f"{self._seed} caller {caller}")
        while time.time() < until:
            self._send_single(chance)
            time.sleep(chance.expovariate(SINGLES_PER_SECOND / CALLERS))

    def opt_out(self, until):
        chance = random.Random(f"{self._seed} opt-outs")
        tokens = [(user["userId"], user["token"]) for user in self.users[:8]]
        tokens += [(fan, fan) for fan in chance.sample(self.crowd, 40)]
        chance.shuffle(tokens)
        gap = (until - time.time()) / len(tokens)
        for user_id, token in tokens:
            if time.time() < until:
                choice = {"type": "*", "channel": "push", "enabled": False}
                insist(self._api, "PUT", f"/users/{user_id}/preferences", choice)
                self.opt_outs[token] = time.time()
                time.sleep(gap)

    def pause_campaign(self, until):
        time.sleep((until - time.time()) * random.Random(self._seed).uniform(0.1, 0.3))
        insist(self._api, "POST", f"/campaigns/{self.campaign_id}/pause")
        paused_at = time.time()
        time.sleep(PAUSE_SECONDS)
        self.pause = paused_at, time.time()
        insist(self._api, "POST", f"/campaigns/{self.campaign_id}/resume")

    def _send_single(self, chance):
        marker, user = f"{self.tag}n{next(self._numbers)}", chance.choice(self.users)
        type, data, lifetime = chance.choice(
            [
                ("login_code", {"code": marker}, None),
                ("payment_charged", {"amount": "$5", "reference": marker}, None),
                ("whatsapp_notice", {"text": marker}, None),
                ("order_shipped", {"orderId": marker}, None),
                ("order_shipped", {"orderId": marker}, 2),
            ]
        )
        body = {"userId": user["userId"], "type": type, "data": data, "idempotencyKey": marker}
        asked_at = time.time()
        expires_at = lifetime and asked_at + lifetime
        if expires_at:
            body["expiresAt"] = datetime.fromtimestamp(expires_at, UTC).isoformat()
        response = insist(self._api, "POST", "/notifications", body, self.calls)
        if response.status_code == 422 and expires_at and time.time() > expires_at:
            return
        assert response.status_code == 202, response.text
        if type == "login_code":
            expires_at = time.time() + 60
        id = response.json()["notificationId"]
        self.singles[marker] = Single(id, type, user, asked_at, expires_at)


def insist(api, method, path, body=None, calls=None, also=(409,)):
    """Repeats a request unchanged until it is answered, as a careful caller does."""
    deadline = time.time() + 90
    while True:
        began, response = time.time(), None
        assert began < deadline, f"{method} {path} was never answered"
        try:
            response = api.request(method, path, body)
        except requests.RequestException:
            status = None
        else:
            status = response.status_code
        if calls is not None:
            calls.append(Call(began, time.time(), status))
        if status and status < 500:
            # A 409 answers the repeat of a pause or resume whose first answer was lost.
            assert calls is not None or status < 300 or status in also, response.text
            return response
        time.sleep(0.2)
