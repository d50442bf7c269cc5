"""WhatsApp by Meta's Cloud API: template messages, their statuses, replies and opt-outs."""

import hmac
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import orjson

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
    UnreadableWebhook,
    Webhook,
)
from notifier.providers.options import Options

# Meta takes about one message in this time for each person.
_ONE_PERSONS_WAIT_SECONDS = 6
_TOO_FAST_FOR_ONE_PERSON = 131056

# What each code means in an answer, and in a `failed` status. Any other fails the message.
_CODES = {
    (Result.THROTTLED, Report.THROTTLED): (4, 80007, 130429),
    (Result.THROTTLED, Report.DECLINED): (_TOO_FAST_FOR_ONE_PERSON,),
    (Result.RETRY, Report.DECLINED): (131000, 131016, 131057),
    (Result.MISCONFIGURED, Report.MISCONFIGURED): (
        *(0, 3, 10, 190, *range(200, 300), 131005),  # The token or its permissions.
        *(368, 131031, 131042, 131045),  # The account is locked, unpaid or not registered.
        *(131048, 131064),  # Meta has limited it for its quality.
    ),
    (Result.NOT_ON_CHANNEL, Report.NOT_ON_CHANNEL): (131026,),
    (Result.UNSUBSCRIBED, Report.REFUSED_AS_MARKETING): (131050,),
    (Result.BAD_TEMPLATE, Report.BAD_TEMPLATE): (
        *(132000, 132001, 132005, 132007, 132012, 132015, 132016),
    ),
    (Result.REJECTED, Report.UNDELIVERED): (130472, 130497, 131008, 131009, 131047, 131049),
}
_RESULTS = {code: result for (result, _), codes in _CODES.items() for code in codes}
_FAILURES = {code: report for (_, report), codes in _CODES.items() for code in codes}
_REPORTS = {"delivered": Report.DELIVERED, "read": Report.DELIVERED}
_PREFERENCES = {"stop": Report.UNSUBSCRIBED, "resume": Report.RESUBSCRIBED}
_MEANINGS = {
    "130472": "Meta withholds marketing from this number, as part of an experiment",
    "130497": "the account may not send to this country",
    "131049": "they have had as much marketing as Meta allows for now",
}


def number_of(whatsapp_id: str) -> str:
    """Return the phone number behind a WhatsApp id.

    An older Brazilian account lacks the 9 that mobile numbers there have since gained.
    """
    return "+" + re.sub(r"^(55\d\d)([6-9]\d{7})$", r"\g<1>9\2", whatsapp_id.lstrip("+"))


class Provider(BaseProvider):
    channel = Channel.WHATSAPP

    def __init__(self, options: Options) -> None:
        self._http = http.Http(options, "https://graph.facebook.com")
        self.longest_call_seconds = self._http.longest_call_seconds
        self.sender = options.text("phone_number_id")
        if not self.sender.isdecimal():
            options.refuse("phone_number_id", "must be the number's id at Meta, in digits")
        self._path = f"/{options.text('api_version', 'v25.0')}/{self.sender}/messages"
        self._headers = {
            "authorization": f"Bearer {options.text('access_token')}",
            "content-type": "application/json",
        }
        # Most failures and every opt-out come by webhook, so an account cannot do without.
        self._app_secret, self._verify_token = map(options.text, ("app_secret", "verify_token"))
        for name, value in (("app_secret", self._app_secret), ("verify_token", self._verify_token)):
            if not value:
                options.refuse(name, "is empty")
        self.has_receipts = bool(options.webhook_url_for(self._http.base_url))

    async def send(self, message: Message) -> Outcome:
        response = await self._http.post(self._path, self._headers, orjson.dumps(_body(message)))
        if isinstance(response, Outcome):
            return response
        match http.json_object(response):
            case {"messages": [{"message_status": "paused"}]}:
                return Outcome(
                    Result.BAD_TEMPLATE, f"{response.status} paused: The template is paused"
                )
            case {"messages": [{"id": id}]} if response.status < 300:
                return Outcome(Result.ACCEPTED, message_id=str(id))
            case {"error": {"code": int(code)} as error}:
                return _refusal(response, code, error)
        return http.outcome_by_status(response, f"{response.status}")

    def read_webhook(self, webhook: Webhook) -> Sequence[Receipt | Reply]:
        if webhook.method == "GET":
            _verify(dict(webhook.query).get("hub.verify_token", ""), self._verify_token)
            return []
        signature = hmac.digest(self._app_secret.encode(), webhook.body, "sha256").hex()
        _verify(webhook.headers.get("X-Hub-Signature-256", ""), f"sha256={signature}")
        try:
            entries = orjson.loads(webhook.body)["entry"]
            changes = [change for entry in entries for change in entry.get("changes", ())]
            return [report for change in changes for report in _reports(change["value"])]
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
            raise UnreadableWebhook(f"it is not in Meta's shape ({type(error).__name__})") from None

    def acknowledge(self, webhook: Webhook) -> tuple[str, str]:
        is_subscribing = webhook.method == "GET"
        return "text/plain", dict(webhook.query).get("hub.challenge", "") if is_subscribing else ""

    def explain(self, detail: str) -> str:
        # An answer's detail and a status's both have the code as their second word.
        return _MEANINGS.get(detail.partition(" ")[2].partition(":")[0], "")


def _body(message: Message) -> dict[str, Any]:
    content, components = message.content, list[dict[str, Any]]()
    if content.parameters:
        components.append({"type": "body", "parameters": _texts(content.parameters)})
    if content.button:
        # A button that copies a code is sent as one that opens a link.
        button = {"type": "button", "sub_type": "url", "index": 0}
        components.append(button | {"parameters": _texts([content.button])})
    language = {"code": content.language}
    return {
        "messaging_product": "whatsapp",
        "to": message.address,
        "type": "template",
        "biz_opaque_callback_data": message.reference,
        "template": {"name": content.template, "language": language, "components": components},
    }


def _texts(values: Sequence[str]) -> list[dict[str, str]]:
    return [{"type": "text", "text": value} for value in values]


def _refusal(response: http.Response, code: int, error: dict[str, Any]) -> Outcome:
    data = error.get("error_data")
    more = data.get("details", "") if isinstance(data, dict) else ""
    detail = f"{response.status} {code}: {error.get('message', '')} {more}".strip()
    if code == _TOO_FAST_FOR_ONE_PERSON:
        return Outcome(Result.THROTTLED, detail, retry_after=_ONE_PERSONS_WAIT_SECONDS, local=True)
    # This is how the Graph API says that it has no such `phone_number_id`.
    if (code, error.get("error_subcode")) == (100, 33):
        return Outcome(Result.MISCONFIGURED, detail)
    if code not in _RESULTS:
        return http.outcome_by_status(response, detail)
    # "Something went wrong" does not prove that the message stayed behind.
    wait, maybe_taken = http.retry_after(response), code == 131000
    return Outcome(_RESULTS[code], detail, retry_after=wait, maybe_taken=maybe_taken)


def _verify(given: str, expected: str) -> None:
    if not hmac.compare_digest(given.encode(errors="replace"), expected.encode()):
        raise ForgedWebhook


def _reports(value: dict[str, Any]) -> Iterator[Receipt | Reply]:
    for status in value.get("statuses", ()):
        yield _receipt(status)
    for message in value.get("messages", ()):
        if "from" in message and message.get("type") != "reaction":
            yield Reply(number_of(message["from"]), _text(message), str(message.get("id", "")))
    for choice in value.get("user_preferences", ()):
        report = _PREFERENCES.get(choice.get("value"))
        if report and choice.get("category") == "marketing_messages" and "wa_id" in choice:
            at = datetime.fromtimestamp(int(choice["timestamp"]), UTC)
            yield Receipt(report, choice["value"], address=number_of(choice["wa_id"]), at=at)


def _receipt(status: dict[str, Any]) -> Receipt:
    word = str(status["status"])
    report, detail = _REPORTS.get(word, Report.TAKEN), word
    if word == "failed":
        error = (status.get("errors") or [{}])[0]
        report = _FAILURES.get(error.get("code", -1), Report.UNDELIVERED)
        detail = f"failed {error.get('code', '')}: {error.get('title', '')}"
    reference = str(status.get("biz_opaque_callback_data", ""))
    return Receipt(report, detail, reference, str(status.get("id", "")))


def _text(message: dict[str, Any]) -> str:
    match message:
        case {"text": {"body": str(text)}} | {"button": {"text": str(text)}}:
            return text
    return f"[{message.get('type', 'unknown')}]"
