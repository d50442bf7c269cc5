"""Stands in for Apple's push service."""

import time
from typing import Any
from urllib.parse import unquote
from uuid import uuid4

import jwt
import orjson
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from notifier.sandbox.credentials import APPLE_KEY_ID, APPLE_TEAM_ID, APPLE_TOPIC, Credentials
from notifier.sandbox.standin import StandIn
from notifier.sandbox.switches import Fault
from notifier.sandbox.wire import BROKEN, Request, Response, json_response

_PATH = "/3/device/"
_SHOWN_HEADERS = ("apns-push-type", "apns-priority", "apns-expiration", "apns-collapse-id")


class Apns(StandIn):
    """The APNs stand-in.

    A token that starts with `dead` is unregistered; `invalid` and `declined` are refused.
    """

    name = "apns"
    channel = "push"

    def __init__(self, credentials: Credentials) -> None:
        super().__init__()
        self._key: Any = load_pem_private_key(credentials.apple_key.encode(), None).public_key()
        # Verifying a signature costs more than all the rest of a call.
        self._issued_at: dict[str, int] = {}

    def handles(self, request: Request) -> bool:
        return request.path.startswith(_PATH)

    async def answer(self, request: Request) -> Response:
        if not request.http2:
            return BROKEN
        # Refusals carry the id too, and clients find their request by it.
        message_id = request.headers.get("apns-id") or str(uuid4())
        response = await self._answer(request, message_id)
        return response._replace(headers=[*response.headers, ("apns-id", message_id)])

    async def _answer(self, request: Request, message_id: str) -> Response:
        fault = self.begin_call()
        if fault is Fault.UNAUTHORIZED:
            return _error(403, "InvalidProviderToken")
        if reason := self._check_token(request.headers.get("authorization", "")):
            return _error(403, reason)
        if fault is Fault.HANG:
            return await self.hang()
        if fault is Fault.ERROR:
            return _error(500, "InternalServerError")
        if fault is Fault.UNAVAILABLE:
            return _error(503, "ServiceUnavailable")
        if fault is Fault.DECLINE:
            return _error(400, "BadDeviceToken")
        if fault is Fault.THROTTLE or not self.within_limit():
            return _error(429, "TooManyRequests")
        token = unquote(request.path.removeprefix(_PATH))
        if refusal := _check(request, token):
            return refusal
        data = request.json
        alert, headers = data.pop("aps").get("alert", {}), request.headers
        alert = alert if isinstance(alert, dict) else {"body": alert}
        expiration = int(headers.get("apns-expiration", "0"))
        self.take(
            token,
            id=message_id,
            title=alert.get("title", ""),
            body=alert.get("body", ""),
            data=data,
            ttl=expiration - time.time() if expiration else None,
            collapseId=headers.get("apns-collapse-id"),
            headers={name: headers.get(name) for name in _SHOWN_HEADERS if headers.get(name)},
            payload=orjson.Fragment(request.body),
        )
        return await self.acknowledge(fault, Response(200, b"", []))

    def _check_token(self, authorization: str) -> str:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer":
            return "MissingProviderToken"
        if token not in self._issued_at:
            try:
                decoded = jwt.decode_complete(
                    token, self._key, ["ES256"], {"require": ["iat"]}, issuer=APPLE_TEAM_ID
                )
            except jwt.InvalidTokenError:
                return "InvalidProviderToken"
            if decoded["header"].get("kid") != APPLE_KEY_ID:
                return "InvalidProviderToken"
            self._issued_at[token] = int(decoded["payload"]["iat"])
        return "ExpiredProviderToken" if time.time() - self._issued_at[token] > 3600 else ""


def _check(request: Request, token: str) -> Response | None:
    headers, payload = request.headers, request.json
    has_aps = isinstance(payload, dict) and isinstance(payload.get("aps"), dict)
    is_background = headers.get("apns-push-type") == "background"
    for wrong, status, reason in (
        (request.method != "POST", 405, "MethodNotAllowed"),
        (not headers.get("apns-topic"), 400, "MissingTopic"),
        (headers.get("apns-topic") != APPLE_TOPIC, 400, "TopicDisallowed"),
        (headers.get("apns-priority", "10") not in ("1", "5", "10"), 400, "BadPriority"),
        (is_background and headers.get("apns-priority", "10") == "10", 400, "BadPriority"),
        (not headers.get("apns-expiration", "0").isdecimal(), 400, "BadExpirationDate"),
        (len(headers.get("apns-collapse-id", "").encode()) > 64, 400, "BadCollapseId"),
        (len(request.body) > 4096, 413, "PayloadTooLarge"),
        (not has_aps, 400, "PayloadEmpty"),
        (not token, 400, "MissingDeviceToken"),
        (token.startswith("invalid"), 400, "BadDeviceToken"),
        (token.startswith("declined"), 400, "DeviceTokenNotForTopic"),
    ):
        if wrong:
            return _error(status, reason)
    if token.startswith("dead"):
        return json_response(410, {"reason": "Unregistered", "timestamp": int(time.time() * 1000)})
    return None


def _error(status: int, reason: str) -> Response:
    return json_response(status, {"reason": reason})
