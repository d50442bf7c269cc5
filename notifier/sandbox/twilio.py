"""Stands in for Twilio's Messages API and its webhooks."""

import base64
import hashlib
import hmac
import json
import re
import secrets
from email.utils import formatdate
from functools import partial

from notifier.channels.segments import count_segments
from notifier.sandbox.credentials import ACCOUNT_SID, API_KEY, SENDER, Credentials
from notifier.sandbox.site import Site
from notifier.sandbox.standin import StandIn
from notifier.sandbox.switches import Fault, Receipts
from notifier.sandbox.whatsapp import NO_WHATSAPP_ENDING
from notifier.sandbox.wire import Request, Response, json_response

_WHATSAPP = "whatsapp:"
# The numbers of Twilio's own test credentials.
_MAGIC_NUMBERS = {
    "+15005550001": (21211, "The 'To' number is not a valid phone number."),
    "+15005550002": (21612, "There is no route to this number."),
    "+15005550003": (21408, "Permission to send to this region has not been enabled."),
    "+15005550004": (21610, "Attempt to send to unsubscribed recipient."),
    "+15005550009": (21614, "The 'To' number is not a mobile number."),
}
_DECLINED_PREFIXES = ("+1500555001", "+1500555002")
_DECLINED = (21606, "The 'From' number is not message-capable for this destination.")
_RECEIPTS = {
    Receipts.DELIVERED: ("delivered", ""),
    Receipts.UNDELIVERED: ("undelivered", "30003"),
    Receipts.THROTTLED: ("failed", "30001"),
    Receipts.DECLINED: ("failed", "21703"),
}


class Twilio(StandIn):
    name = "twilio"
    channel = "sms"

    def __init__(self, credentials: Credentials, site: Site) -> None:
        super().__init__()
        self._auth_token = credentials.auth_token
        logins = (f"{ACCOUNT_SID}:{self._auth_token}", f"{API_KEY}:{credentials.api_secret}")
        self._logins = {f"Basic {base64.b64encode(login.encode()).decode()}" for login in logins}
        self._site = site

    def reset(self) -> None:
        super().reset()
        self._stopped: set[tuple[str, str]] = set()

    def handles(self, request: Request) -> bool:
        return request.path.startswith("/2010-04-01/")

    async def answer(self, request: Request) -> Response:
        fault = self.begin_call()
        if fault is Fault.UNAUTHORIZED or request.headers.get("authorization") not in self._logins:
            return _error(401, 20003, "Authenticate")
        if (request.method, request.path) != (
            "POST",
            f"/2010-04-01/Accounts/{ACCOUNT_SID}/Messages.json",
        ):
            return _error(404, 20404, "The requested resource was not found.")
        if fault is Fault.HANG:
            return await self.hang()
        if fault is Fault.ERROR:
            return _error(500, 20500, "Internal Server Error")
        if fault is Fault.UNAVAILABLE:
            return _error(503, 20503, "Service Unavailable")
        if fault is Fault.DECLINE:
            return _error(400, *_DECLINED)
        if fault is Fault.THROTTLE:
            return _error(
                429, 20429, "Too Many Requests", {"retry-after": str(self.switches.retry_after)}
            )
        form = request.form
        sender = form.get("From") or form.get("MessagingServiceSid", "")
        if form.get("To", "").startswith(_WHATSAPP):
            return await self._answer_for_whatsapp(form, sender, fault)
        if refusal := self._check(form, sender):
            return _error(400, *refusal)
        sid, segments = f"SM{secrets.token_hex(16)}", count_segments(form["Body"])
        # Twilio takes what is above the rate, and queues it for hours.
        late = not self.within_limit(segments, count_excess=True)
        ttl = int(form.get("ValidityPeriod", 36_000))
        self.take(
            form["To"],
            id=sid,
            body=form["Body"],
            sender=sender,
            segments=segments,
            ttl=ttl,
            late=late,
            payload=form,
        )
        return await self._accept(form, sid, sender, segments, fault)

    async def _answer_for_whatsapp(
        self, form: dict[str, str], sender: str, fault: Fault
    ) -> Response:
        if not sender.startswith((_WHATSAPP, "MG")):
            return _error(400, 21910, "Invalid From and To pair.")
        if not re.fullmatch(r"HX\w{32}", form.get("ContentSid", "")):
            return _error(400, 21655, "The ContentSid is invalid.")
        try:
            parameters = list(json.loads(form.get("ContentVariables", "{}")).values())
        except (ValueError, AttributeError):
            return _error(400, 21656, "The ContentVariables parameter is invalid.")
        sid, template = f"MM{secrets.token_hex(16)}", form["ContentSid"]
        if not form["To"].endswith(NO_WHATSAPP_ENDING):
            self.take(
                form["To"].removeprefix(_WHATSAPP),
                channel="whatsapp",
                id=sid,
                body=f"{template}: {', '.join(parameters)}",
                template=template,
                parameters=parameters,
                sender=sender,
                late=not self.within_limit(count_excess=True),
                payload=form,
            )
        return await self._accept(form, sid, sender, 1, fault)

    async def _accept(
        self, form: dict[str, str], sid: str, sender: str, segments: int, fault: Fault
    ) -> Response:
        if form.get("StatusCallback"):
            await self._site.report(self.switches, partial(self._report, form, sid, sender))
        created = {
            "sid": sid,
            "account_sid": ACCOUNT_SID,
            "status": "queued",
            "num_segments": str(segments),
            "error_code": None,
            "to": form["To"],
            "from": sender,
            "body": form.get("Body", ""),
            "date_created": formatdate(),
        }
        return await self.acknowledge(fault, json_response(201, created))

    async def reply(
        self, number: str, text: str, account: str = "sms-main", sender: str = SENDER
    ) -> int:
        """Post a person's reply to the site, and return the site's status."""
        if text.strip().upper() == "STOP":
            self._stopped.add((sender, number))
        elif text.strip().upper() == "START":
            self._stopped.discard((sender, number))
        form = {"From": number, "To": sender, "Body": text, "SmsStatus": "received"}
        form["MessageSid"] = f"SM{secrets.token_hex(16)}"
        return await self._post(f"{self._site.public_url}/webhooks/{account}", form)

    def _check(self, form: dict[str, str], sender: str) -> tuple[int, str] | None:
        to, validity = form.get("To", ""), form.get("ValidityPeriod", "36000")
        if not re.fullmatch(r"\+[1-9]\d{6,14}", to):
            return _MAGIC_NUMBERS["+15005550001"]
        if not re.fullmatch(r"\+?\d{5,15}|MG\w{32}|[A-Za-z0-9 ]{1,11}", sender):
            return 21212, "The 'From' number is not valid."
        if not form.get("Body"):
            return 21602, "Message body is required."
        if len(form["Body"]) > 1600:
            return 21617, "The message body exceeds the 1600 character limit."
        if not validity.isdecimal() or not 1 <= int(validity) <= 36_000:
            return 90007, "Invalid validity period value."
        if to.startswith(_DECLINED_PREFIXES):
            return _DECLINED
        return _MAGIC_NUMBERS.get("+15005550004" if (sender, to) in self._stopped else to)

    async def _report(self, sent: dict[str, str], sid: str, sender: str, receipt: Receipts) -> None:
        status, code = _RECEIPTS[receipt]
        if sent["To"].startswith(_WHATSAPP) and sent["To"].endswith(NO_WHATSAPP_ENDING):
            status, code = "undelivered", "63024"
        form = {"MessageSid": sid, "SmsSid": sid, "MessageStatus": status, "SmsStatus": status}
        form |= {"To": sent["To"], "From": sender}
        if code:
            form["ErrorCode"] = code
        await self._post(sent["StatusCallback"].partition("#")[0], form)

    async def _post(self, url: str, form: dict[str, str]) -> int:
        form = {"AccountSid": ACCOUNT_SID, **form}
        signer = hmac.new(self._auth_token.encode(), url.encode(), hashlib.sha1)
        for name in sorted(form):
            signer.update(f"{name}{form[name]}".encode())
        signature = base64.b64encode(signer.digest()).decode()
        return await self._site.post(url, form, {"x-twilio-signature": signature})


def _error(status: int, code: int, text: str, headers: dict[str, str] | None = None) -> Response:
    more_info = f"https://www.twilio.com/docs/errors/{code}"
    body = {"code": code, "message": text, "more_info": more_info, "status": status}
    return json_response(status, body, headers)
