"""Vonage's SMS API, its delivery receipts and incoming texts."""

import base64
import hashlib
import hmac
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import orjson

from notifier.channels.segments import count_segments, is_gsm
from notifier.codes import Channel
from notifier.providers import http
from notifier.providers.base import (
    BaseProvider,
    ForgedWebhook,
    Message,
    Outcome,
    Receipt,
    Reply,
    Report,
    Result,
    Webhook,
)
from notifier.providers.extra_fields import ExtraFields
from notifier.providers.options import Options

MIN_TTL_SECONDS = 20
MAX_TTL_SECONDS = 7 * 86_400
# The first hashes the text with the secret appended; the others are HMACs.
_SIGNATURE_METHODS = ("md5hash", "md5", "sha1", "sha256", "sha512")
_OWN_FIELDS = (
    *("from", "to", "text", "type", "ttl", "client-ref", "callback", "status-report-req"),
    *("api_key", "api_secret", "sig"),
)

_INTERNAL_ERROR = "5"
# Vonage has no route to the number, or bars it or its network. Another provider may not.
_NOT_THIS_DESTINATION = ("6", "7", "22")
_RESULTS = {
    "0": Result.ACCEPTED,
    _INTERNAL_ERROR: Result.RETRY,
    **dict.fromkeys(["1", "10"], Result.THROTTLED),
    "33": Result.DEAD_ADDRESS,
    **dict.fromkeys(["4", "8", "9", "11", "14", "23", "32"], Result.MISCONFIGURED),
    # The sender is not allowed there, or a trial account may not text this number.
    **dict.fromkeys(["15", "29", *_NOT_THIS_DESTINATION], Result.DECLINED),
}
_REPORTS = {
    "delivered": Report.DELIVERED,
    **dict.fromkeys(["expired", "failed", "rejected"], Report.UNDELIVERED),
}
_FAILURE_REPORTS = {"3": Report.DEAD_ADDRESS, "4": Report.DEAD_ADDRESS, "9": Report.OPTED_OUT}


class Provider(BaseProvider):
    channel = Channel.SMS

    def __init__(self, options: Options) -> None:
        self._http = http.Http(options, "https://rest.nexmo.com")
        self.longest_call_seconds = self._http.longest_call_seconds
        self.sender = options.text("sender")
        login = f"{options.text('api_key')}:{options.text('api_secret')}"
        self._headers = {
            "authorization": f"Basic {base64.b64encode(login.encode()).decode()}",
            "content-type": "application/x-www-form-urlencoded",
        }
        self._secret = options.text("signature_secret", "").encode()
        self._method = options.choice("signature_method", _SIGNATURE_METHODS, "md5hash")
        self._webhook_url = options.webhook_url_for(self._http.base_url) if self._secret else ""
        self.has_receipts = bool(self._webhook_url)
        self._extra = ExtraFields(options, "vonage", _OWN_FIELDS)

    async def send(self, message: Message) -> Outcome:
        text = message.content.body
        form = {
            **self._extra.for_content(message.content),
            "from": self.sender.removeprefix("+"),
            "to": message.address.removeprefix("+"),
            "text": text,
            "type": "text" if is_gsm(text) else "unicode",
            "ttl": min(max(message.seconds_left, MIN_TTL_SECONDS), MAX_TTL_SECONDS) * 1000,
            # A receipt is for one part, does not say how many there are, and may come early.
            "client-ref": f"{message.reference}-{count_segments(text)}",
        }
        if self._webhook_url:
            form |= {"status-report-req": "1", "callback": self._webhook_url}
        response = await self._http.post("/sms/json", self._headers, urlencode(form).encode())
        if isinstance(response, Outcome):
            return response
        parts = http.json_object(response).get("messages")
        if parts and isinstance(parts, list) and all(isinstance(part, dict) for part in parts):
            return _read_parts(parts)
        return http.outcome_by_status(response, f"{response.status} without a list of messages")

    def read_webhook(self, webhook: Webhook) -> Sequence[Receipt | Reply]:
        fields = _fields(webhook)
        given = fields.pop("sig", "").lower().encode(errors="replace")
        if not self._secret or not hmac.compare_digest(given, self._sign(fields).encode()):
            raise ForgedWebhook
        if "status" not in fields:
            number = "+" + fields.get("msisdn", "").lstrip("+")
            to = fields.get("to", "")
            return [Reply(number, fields.get("text", ""), fields.get("messageId", ""), to)]
        status, code = fields["status"].lower(), fields.get("err-code", "0")
        report = _REPORTS.get(status, Report.TAKEN)
        if report == Report.UNDELIVERED:
            report = _FAILURE_REPORTS.get(code, report)
        reference, _, count = fields.get("client-ref", "").partition("-")
        detail = status if code == "0" else f"{status} {code}"
        parts = int(count) if count.isdecimal() else 1
        return [Receipt(report, detail, reference, fields.get("messageId", ""), parts=parts)]

    def _sign(self, fields: dict[str, str]) -> str:
        text = "".join(
            f"&{name}={value.replace('&', '_').replace('=', '_')}"
            for name, value in sorted(fields.items())
        ).encode()
        if self._method == "md5hash":
            return hashlib.md5(text + self._secret).hexdigest()
        return hmac.new(self._secret, text, self._method).hexdigest()


def _read_parts(parts: list[dict[str, Any]]) -> Outcome:
    """Combine the results of a text's parts.

    Vonage answers 200 to failures too, and each part can fail alone.
    """
    refused = [part for part in parts if str(part.get("status")) != "0"]
    message_id = next((str(part["message-id"]) for part in parts if part.get("message-id")), None)
    if not refused:
        return Outcome(Result.ACCEPTED, message_id=message_id)
    status = str(refused[0].get("status", ""))
    detail = f"{status}: {refused[0].get('error-text', '')}"
    if len(refused) < len(parts) or not status:
        detail = f"{len(refused)} of {len(parts)} parts were not confirmed; {detail}"
        return Outcome(Result.UNKNOWN, detail, message_id)
    return Outcome(
        _RESULTS.get(status, Result.REJECTED),
        detail,
        local=status in _NOT_THIS_DESTINATION,
        maybe_taken=status == _INTERNAL_ERROR,
    )


def _fields(webhook: Webhook) -> dict[str, str]:
    """Read a webhook's fields. An account's setting chooses between a query, a form and JSON."""
    with suppress(orjson.JSONDecodeError):
        if isinstance(body := orjson.loads(webhook.body), dict):
            return {name: str(value) for name, value in body.items()}
    return dict(webhook.form or webhook.query)
