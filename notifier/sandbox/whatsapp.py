"""Stands in for Meta's Cloud API for WhatsApp, and its webhooks."""

import hmac
import re
import secrets
import time
from functools import partial
from typing import Any

import orjson

from notifier.sandbox.credentials import WHATSAPP_NUMBER_ID, Credentials
from notifier.sandbox.site import Site
from notifier.sandbox.standin import StandIn
from notifier.sandbox.switches import Fault, Receipts
from notifier.sandbox.wire import Request, Response, json_response

NO_WHATSAPP_ENDING = "0404"
# Each is an HTTP status, Meta's code and its title.
_FAULTS = {
    Fault.ERROR: (500, 131000, "Something went wrong"),
    Fault.UNAVAILABLE: (503, 131016, "Service unavailable"),
    Fault.THROTTLE: (400, 130429, "Rate limit hit"),
    Fault.DECLINE: (400, 131048, "Spam rate limit hit"),
}
_FAILURES = {
    Receipts.UNDELIVERED: (131026, "Message undeliverable"),
    Receipts.THROTTLED: (130429, "Rate limit hit"),
    Receipts.DECLINED: (131016, "Service unavailable"),
}
_BAD_VALUE = re.compile(r"^$|[\n\t]| {5}")


class WhatsApp(StandIn):
    name = "whatsapp"
    channel = "whatsapp"

    def __init__(self, credentials: Credentials, site: Site) -> None:
        super().__init__()
        self._credentials = credentials
        self._site = site

    def handles(self, request: Request) -> bool:
        return bool(re.fullmatch(r"/v\d+\.\d+/\w+/messages", request.path))

    async def answer(self, request: Request) -> Response:
        fault, login = self.begin_call(), f"Bearer {self._credentials.whatsapp('access_token')}"
        if fault is Fault.UNAUTHORIZED or request.headers.get("authorization") != login:
            return _error(401, 190, "Invalid OAuth access token")
        if request.method != "POST" or request.path.split("/")[2] != WHATSAPP_NUMBER_ID:
            return _error(400, 100, "Unsupported post request", error_subcode=33)
        if fault is Fault.HANG:
            return await self.hang()
        if fault in _FAULTS:
            return _error(*_FAULTS[fault])
        try:
            sent = request.json
            number, shown = _read(sent)
        except (LookupError, TypeError, ValueError):
            return _error(400, 100, "Invalid parameter")
        if any(map(_BAD_VALUE.search, shown["parameters"])):
            return _error(400, 131008, "Required parameter is missing")
        if shown["template"].startswith("missing"):
            return _error(404, 132001, "Template name does not exist in the translation")
        if not self.within_limit():
            return _error(*_FAULTS[Fault.THROTTLE])
        id = f"wamid.{secrets.token_hex(16)}"
        # Meta takes a message for a number without WhatsApp, and says so only afterwards.
        has_whatsapp = not number.endswith(NO_WHATSAPP_ENDING)
        if has_whatsapp:
            self.take(f"+{number}", id=id, sender=WHATSAPP_NUMBER_ID, payload=sent, **shown)
        await self._site.report(self.switches, partial(self._report, sent, id, has_whatsapp))
        contacts = [{"input": sent["to"], "wa_id": number}]
        messages = [{"id": id, "message_status": "accepted"}]
        taken = {"messaging_product": "whatsapp", "contacts": contacts, "messages": messages}
        return await self.acknowledge(fault, json_response(200, taken))

    async def reply(
        self, number: str, text: str = "", marketing: str = "", account: str = "whatsapp"
    ) -> int:
        """Post a person's reply, or their `stop` or `resume` of marketing. Return the status."""
        person, now = number.removeprefix("+"), int(time.time())
        value: dict[str, Any] = {"contacts": [{"wa_id": person, "profile": {"name": "Someone"}}]}
        if marketing:
            choice = {"wa_id": person, "category": "marketing_messages", "value": marketing}
            value["user_preferences"] = [choice | {"detail": marketing, "timestamp": now}]
            return await self._post(account, "user_preferences", value)
        message = {"from": person, "id": f"wamid.{secrets.token_hex(16)}", "timestamp": str(now)}
        value["messages"] = [message | {"type": "text", "text": {"body": text}}]
        return await self._post(account, "messages", value)

    async def _report(
        self, sent: dict[str, Any], id: str, has_whatsapp: bool, receipt: Receipts
    ) -> None:
        status = {
            "id": id,
            "status": "delivered",
            "timestamp": str(int(time.time())),
            "recipient_id": sent["to"].removeprefix("+"),
            "biz_opaque_callback_data": sent.get("biz_opaque_callback_data", ""),
        }
        if failure := _FAILURES.get(receipt if has_whatsapp else Receipts.UNDELIVERED):
            error = {"code": failure[0], "title": failure[1], "message": failure[1]}
            status |= {"status": "failed", "errors": [error]}
        await self._post("whatsapp", "messages", {"statuses": [status]})

    async def _post(self, account: str, field: str, value: dict[str, Any]) -> int:
        metadata = {"display_phone_number": "12025550102", "phone_number_id": WHATSAPP_NUMBER_ID}
        value = {"messaging_product": "whatsapp", "metadata": metadata, **value}
        entry = {"id": "1", "changes": [{"field": field, "value": value}]}
        body = orjson.dumps({"object": "whatsapp_business_account", "entry": [entry]})
        secret = self._credentials.whatsapp("app_secret").encode()
        signature = {"x-hub-signature-256": f"sha256={hmac.digest(secret, body, 'sha256').hex()}"}
        return await self._site.post(f"{self._site.public_url}/webhooks/{account}", body, signature)


def _read(sent: Any) -> tuple[str, dict[str, Any]]:
    """Return a template message's number, and what the sandbox shows of it."""
    number, template = sent["to"].removeprefix("+"), sent["template"]
    if (sent["messaging_product"], sent["type"]) != ("whatsapp", "template") or not int(number):
        raise ValueError
    values = {
        component["type"].lower(): [parameter["text"] for parameter in component["parameters"]]
        for component in template.get("components", ())
    }
    parameters, [button] = values.get("body", []), values.get("button", [None])
    return number, {
        "template": template["name"],
        "language": template["language"]["code"],
        "parameters": parameters,
        "button": button,
        "body": f"{template['name']}: {', '.join(parameters)}",
    }


def _error(status: int, code: int, title: str, **more: int) -> Response:
    error = {"message": f"(#{code}) {title}", "type": "OAuthException", "code": code, **more}
    return json_response(status, {"error": error | {"fbtrace_id": secrets.token_hex(8)}})
