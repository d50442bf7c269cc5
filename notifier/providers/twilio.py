"""Twilio's Messages API, its status callbacks and incoming texts."""

import base64
import hmac
from collections.abc import Iterator, Sequence
from urllib.parse import urlencode, urlsplit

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
from notifier.providers.options import Options

MAX_VALIDITY_SECONDS = 36_000
# Without this, Twilio gives a receipt up at our first 5xx.
_RETRY_CALLBACKS = "#rc=3&rp=ct,rt,5xx"

_RESULTS = {
    "21211": Result.DEAD_ADDRESS,
    "21614": Result.DEAD_ADDRESS,
    "21610": Result.OPTED_OUT,
    "21611": Result.THROTTLED,
    "21212": Result.MISCONFIGURED,
    "21606": Result.MISCONFIGURED,
    "21659": Result.MISCONFIGURED,
    "21660": Result.MISCONFIGURED,
    "21609": Result.MISCONFIGURED,
    # One country is not enabled, which must not stop the others.
    "21408": Result.REJECTED,
}
_REPORTS = {
    "delivered": Report.DELIVERED,
    "read": Report.DELIVERED,
    "undelivered": Report.UNDELIVERED,
    "failed": Report.UNDELIVERED,
    "canceled": Report.UNDELIVERED,
}
_FAILURE_REPORTS = {
    "21610": Report.OPTED_OUT,
    "21211": Report.DEAD_ADDRESS,
    "21614": Report.DEAD_ADDRESS,
    "30005": Report.SUSPECT_ADDRESS,
    "30006": Report.SUSPECT_ADDRESS,
}


class Provider(BaseProvider):
    channel = Channel.SMS
    has_receipts = True
    acknowledgement = ("text/xml", "<Response/>")

    def __init__(self, options: Options) -> None:
        self._http = http.Http(options, "https://api.twilio.com")
        self.sender = options.text("sender")
        account_sid = options.text("account_sid")
        self._auth_token = options.text("auth_token")
        self._shared_key = options.text("shared_key", "")
        self._webhook_url = options.webhook_url
        self._path = f"/2010-04-01/Accounts/{account_sid}/Messages.json"
        credentials = base64.b64encode(f"{account_sid}:{self._auth_token}".encode()).decode()
        self._headers = {
            "authorization": f"Basic {credentials}",
            "content-type": "application/x-www-form-urlencoded",
        }

    async def send(self, message: Message) -> Outcome:
        form = {
            "To": message.address,
            "MessagingServiceSid" if self.sender.startswith("MG") else "From": self.sender,
            "Body": message.content.body,
            "ValidityPeriod": min(message.seconds_left, MAX_VALIDITY_SECONDS),
        }
        if self._webhook_url:
            form["StatusCallback"] = f"{self._webhook_url}?d={message.reference}{_RETRY_CALLBACKS}"
        response = await self._http.post(self._path, self._headers, urlencode(form).encode())
        if isinstance(response, Outcome):
            return response
        body = http.json_object(response)
        if response.status < 300 and "sid" in body:
            return Outcome(Result.ACCEPTED, message_id=str(body["sid"]))
        code = str(body.get("code", ""))
        detail = f"{response.status} {code}: {body.get('message') or body.get('title', '')}"
        if code in _RESULTS:
            return Outcome(_RESULTS[code], detail, retry_after=http.retry_after(response))
        return http.outcome_by_status(response, detail)

    def read_webhook(self, webhook: Webhook) -> Sequence[Receipt | Reply]:
        self._verify(webhook)
        form = dict(webhook.query + webhook.form)
        status = form.get("MessageStatus") or form.get("SmsStatus", "received")
        if status == "received":
            return [Reply(form.get("From", ""), form.get("OptOutType") or form.get("Body", ""))]
        report, code = _REPORTS.get(status, Report.TAKEN), form.get("ErrorCode", "")
        if report == Report.UNDELIVERED:
            report = _FAILURE_REPORTS.get(code, report)
        detail = f"{status} {code}".strip()
        return [Receipt(report, detail, form.get("d", ""), form.get("MessageSid", ""))]

    def _verify(self, webhook: Webhook) -> None:
        key, algorithm = self._auth_token, "sha1"
        if settings := webhook.headers.get("X-Twilio-Webhooks-Signature-Settings"):
            key = self._shared_key
            algorithm = "sha256" if "HMAC_SHA256" in settings.upper() else "sha1"
        given = webhook.headers.get("X-Twilio-Signature", "").encode()
        fields = "".join(name + value for name, value in sorted(set(webhook.form)))
        for url in _forms(webhook.url) if key else ():
            digest = hmac.digest(key.encode(), (url + fields).encode(), algorithm)
            if hmac.compare_digest(given, base64.b64encode(digest)):
                return
        raise ForgedWebhook


def _forms(url: str) -> Iterator[str]:
    """Twilio signs a URL sometimes with its port, and sometimes without."""
    parts = urlsplit(url)
    host = parts.netloc.removesuffix(f":{parts.port}")
    port = parts.port or (443 if parts.scheme == "https" else 80)
    yield parts._replace(netloc=host).geturl()
    yield parts._replace(netloc=f"{host}:{port}").geturl()
