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
from notifier.providers.extra_fields import ExtraFields
from notifier.providers.options import Options

MAX_VALIDITY_SECONDS = 36_000
# Without this, Twilio gives a receipt up at our first 5xx.
_RETRY_CALLBACKS = "#rc=3&rp=ct,rt,5xx"
_OWN_FIELDS = ("To", "From", "Body", "ValidityPeriod", "StatusCallback")

# A full queue, the sender's or its campaign's.
_TOO_FAST = ("21611", "30001", "30022")
_ACCOUNT_FAULTS = (
    *("21472", "30002"),  # The account is not active.
    "21609",  # The URL for receipts is refused.
    *("21660", "21661"),  # The sender is another account's, or cannot send texts.
    *("21701", "21704", "21705"),  # The Messaging Service is missing, empty or invalid.
)
# The sender may be wrong for everyone, or only for this destination.
_DECLINES = (
    *("21212", "21606", "21657", "21659", "21663"),  # The sender is refused.
    *("21702", "21703", "21709"),  # The Messaging Service has no sender for it.
    "21608",  # A trial account, and a number that it has not verified.
    *("30032", "30034"),  # The sender is not registered with US carriers.
    *("30023", "63038"),  # A daily limit.
)
# The country is not enabled, or has no route. That must not stop the account for the others.
_NOT_THIS_DESTINATION = ("21408", "21612")

_RESULTS = {
    "21211": Result.DEAD_ADDRESS,
    "21614": Result.DEAD_ADDRESS,
    "21610": Result.OPTED_OUT,
    **dict.fromkeys(_TOO_FAST, Result.THROTTLED),
    **dict.fromkeys(_ACCOUNT_FAULTS, Result.MISCONFIGURED),
    **dict.fromkeys(_DECLINES + _NOT_THIS_DESTINATION, Result.DECLINED),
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
    # A Messaging Service accepts first and checks afterwards.
    **dict.fromkeys(_TOO_FAST, Report.THROTTLED),
    **dict.fromkeys(_ACCOUNT_FAULTS + _DECLINES, Report.DECLINED),
}
_MEANINGS = {
    "21211": "this is not a valid phone number",
    "21614": "this is not a mobile number, so it may be a landline",
    "30003": "the phone is switched off or out of reach",
    "30005": "the carrier does not know this number, or the phone is off",
    "30006": "this is a landline, or its carrier cannot be reached",
    "30007": "the text was filtered out as spam",
}


class Provider(BaseProvider):
    channel = Channel.SMS
    acknowledgement = ("text/xml", "<Response/>")
    results = _RESULTS
    failure_reports = _FAILURE_REPORTS
    meanings = _MEANINGS

    def __init__(self, options: Options) -> None:
        self._http = http.Http(options, "https://api.twilio.com")
        self.longest_call_seconds = self._http.longest_call_seconds
        self.sender = options.text("sender")
        account_sid = options.text("account_sid")
        api_key = options.text("api_key", "")
        api_secret = options.text("api_secret", None if api_key else "")
        if api_secret and not api_key:
            options.refuse("api_key", "is missing")
        self._auth_token = options.text("auth_token", "" if api_key else None)
        self._shared_key = options.text("shared_key", "")
        self._webhook_url = options.webhook_url_for(self._http.base_url)
        if self._webhook_url and not (self._auth_token or self._shared_key):
            self._webhook_url = ""
            options.warnings.append(
                "It has no receipts and hears no STOP, as an API key cannot verify webhooks."
                " Add `auth_token` or `shared_key`."
            )
        self.has_receipts = bool(self._webhook_url)
        self._extra = ExtraFields(options, "twilio", _OWN_FIELDS)
        self._path = f"/2010-04-01/Accounts/{account_sid}/Messages.json"
        login = f"{api_key}:{api_secret}" if api_key else f"{account_sid}:{self._auth_token}"
        self._headers = {
            "authorization": f"Basic {base64.b64encode(login.encode()).decode()}",
            "content-type": "application/x-www-form-urlencoded",
        }

    async def send(self, message: Message) -> Outcome:
        form = {
            **self._extra.for_content(message.content),
            **self.fields(message),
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
        if code in self.results:
            wait, local = http.retry_after(response), code in _NOT_THIS_DESTINATION
            return Outcome(self.results[code], detail, retry_after=wait, local=local)
        return http.outcome_by_status(response, detail)

    def fields(self, message: Message) -> dict[str, str]:
        """Return the form's fields that say who sends what to whom."""
        sender = "MessagingServiceSid" if self.sender.startswith("MG") else "From"
        return {"To": message.address, sender: self.sender, "Body": message.content.body}

    def read_webhook(self, webhook: Webhook) -> Sequence[Receipt | Reply]:
        self._verify(webhook)
        form = dict(webhook.query + webhook.form)
        status = form.get("MessageStatus") or form.get("SmsStatus", "received")
        if status == "received":
            names = ("From", "Body", "MessageSid", "To", "OptOutType")
            return [Reply(*(form.get(name, "") for name in names))]
        report, code = _REPORTS.get(status, Report.TAKEN), form.get("ErrorCode", "")
        if report == Report.UNDELIVERED:
            report = self.failure_reports.get(code, report)
        detail = f"{status} {code}".strip()
        return [Receipt(report, detail, form.get("d", ""), form.get("MessageSid", ""))]

    def explain(self, detail: str) -> str:
        # An answer's detail and a receipt's both have the code as their second word.
        code = detail.partition(" ")[2].partition(":")[0]
        return self.meanings.get(code, "")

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
    """Yield the forms of a URL that Twilio may have signed: with its port, and without."""
    parts = urlsplit(url)
    host = parts.netloc.removesuffix(f":{parts.port}")
    port = parts.port or (443 if parts.scheme == "https" else 80)
    yield parts._replace(netloc=host).geturl()
    yield parts._replace(netloc=f"{host}:{port}").geturl()
