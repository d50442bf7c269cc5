"""Stands in for Vonage's SMS API and its signed webhooks."""

import base64
import hashlib
import re
import secrets
import time
from functools import partial
from uuid import uuid4

from notifier.channels.segments import count_segments, is_gsm
from notifier.sandbox.credentials import VONAGE_KEY, VONAGE_SENDER, Credentials
from notifier.sandbox.site import Site
from notifier.sandbox.standin import StandIn
from notifier.sandbox.switches import Fault, Receipts
from notifier.sandbox.wire import Request, Response, error_page, json_response

_DEACTIVATED = "15005550001"
_DECLINED_PREFIX = "1500555001"


class Vonage(StandIn):
    name = "vonage"
    channel = "sms"

    def __init__(self, credentials: Credentials, site: Site) -> None:
        super().__init__()
        self._api_secret = credentials.vonage_secret
        self._signature_secret = credentials.vonage_signature_secret
        self._site = site

    def handles(self, request: Request) -> bool:
        return (request.method, request.path) == ("POST", "/sms/json")

    async def answer(self, request: Request) -> Response:
        fault, form = self.begin_call(), request.form
        if fault is Fault.UNAUTHORIZED or not self._logged_in(request):
            return _refusal(4, "Bad Credentials")
        if fault is Fault.HANG:
            return await self.hang()
        if fault is Fault.ERROR:
            return _refusal(5, "Internal Error")
        if fault is Fault.UNAVAILABLE:
            return error_page(503)
        if fault is Fault.DECLINE:
            return _refusal(15, "Illegal Sender Address - rejected")
        if refusal := _check(form):
            return refusal
        text = form["text"]
        if form.get("type") != "unicode":
            text = "".join(char if is_gsm(char) else "?" for char in text)
        ids = [secrets.token_hex(8).upper() for _ in range(count_segments(text))]
        if fault is Fault.THROTTLE or not self.within_limit(len(ids)):
            return _refusal(1, "Throughput Rate Exceeded")
        self.take(
            f"+{form['to']}",
            id=ids[0],
            body=text,
            sender=form["from"],
            segments=len(ids),
            ttl=int(form.get("ttl", 259_200_000)) / 1000,
            payload={name: value for name, value in form.items() if name != "api_secret"},
        )
        if form.get("callback"):
            await self._site.report(self.switches, partial(self._report, form, ids))
        parts = [{"status": "0", "message-id": id, "to": form["to"]} for id in ids]
        taken = json_response(200, {"message-count": str(len(ids)), "messages": parts})
        return await self.acknowledge(fault, taken)

    async def reply(
        self, number: str, text: str, account: str = "sms-backup", sender: str = VONAGE_SENDER
    ) -> int:
        """Post a person's reply to the site, and return the site's status."""
        form = {"msisdn": number.removeprefix("+"), "to": sender.removeprefix("+"), "text": text}
        form |= {"messageId": secrets.token_hex(8), "keyword": text.partition(" ")[0].upper()}
        return await self._post(f"{self._site.public_url}/webhooks/{account}", form)

    def _logged_in(self, request: Request) -> bool:
        login, form = f"{VONAGE_KEY}:{self._api_secret}", request.form
        return (
            request.headers.get("authorization")
            == f"Basic {base64.b64encode(login.encode()).decode()}"
            or f"{form.get('api_key')}:{form.get('api_secret')}" == login
        )

    async def _report(self, sent: dict[str, str], ids: list[str], receipt: Receipts) -> None:
        arrived = receipt is Receipts.DELIVERED
        status, code = ("delivered", "0") if arrived else ("failed", "2")
        form = {"msisdn": sent["to"], "to": sent["from"], "status": status, "err-code": code}
        form["client-ref"] = sent.get("client-ref", "")
        for part in ids:
            await self._post(sent["callback"], form | {"messageId": part})

    async def _post(self, url: str, form: dict[str, str]) -> int:
        stamp = {"api-key": VONAGE_KEY, "timestamp": str(int(time.time())), "nonce": str(uuid4())}
        form = form | stamp
        pairs = (f"&{name}={re.sub('[&=]', '_', form[name])}" for name in sorted(form))
        signature = hashlib.md5(("".join(pairs) + self._signature_secret).encode()).hexdigest()
        return await self._site.post(url, form | {"sig": signature.upper()}, {})


def _check(form: dict[str, str]) -> Response | None:
    for name in ("from", "to", "text"):
        if not form.get(name):
            return _refusal(2, f"Missing {name} param")
    ttl = form.get("ttl", "20000")
    for wrong, status, text in (
        (not re.fullmatch(r"\d{7,15}", form["to"]), 3, "Invalid to param"),
        (not ttl.isdecimal() or not 20_000 <= int(ttl) <= 604_800_000, 3, "Invalid ttl param"),
        (len(form.get("client-ref", "")) > 40, 3, "Invalid client-ref param"),
        (len(form.get("callback", "")) > 100, 23, "Invalid Callback URL"),
        (form["to"] == _DEACTIVATED, 33, "Number De-activated"),
        (form["to"].startswith(_DECLINED_PREFIX), 29, "Non-Whitelisted Destination"),
    ):
        if wrong:
            return _refusal(status, text)
    return None


def _refusal(status: int, text: str) -> Response:
    messages = [{"status": str(status), "error-text": text}]
    return json_response(200, {"message-count": "1", "messages": messages})
