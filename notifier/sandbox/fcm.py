"""Stands in for Google's token endpoint and for FCM HTTP v1."""

import hmac
import re
from itertools import count
from typing import Any

import jwt
import orjson
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from notifier.sandbox import fcm_schema
from notifier.sandbox.credentials import PROJECT, SERVICE_ACCOUNT, Credentials
from notifier.sandbox.standin import StandIn
from notifier.sandbox.switches import Fault
from notifier.sandbox.wire import Request, Response, json_response

_SCOPES = {
    "https://www.googleapis.com/auth/firebase.messaging",
    "https://www.googleapis.com/auth/cloud-platform",
}
_RESERVED_KEY = re.compile(r"from$|message_type$|google|gcm")
_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}


class Fcm(StandIn):
    """The FCM stand-in.

    A token that starts with `dead` is unregistered; `invalid` and `declined` are refused.
    """

    name = "fcm"
    channel = "push"

    def __init__(self, credentials: Credentials) -> None:
        super().__init__()
        self._key: Any = load_pem_private_key(credentials.google_key.encode(), None).public_key()
        # Derived rather than drawn, so that it outlives a restart of the sandbox.
        self._access_token = hmac.digest(credentials.google_key.encode(), b"access", "sha256").hex()
        self._ids = count(1)

    def handles(self, request: Request) -> bool:
        return request.path == "/token" or request.path.startswith("/v1/projects/")

    async def answer(self, request: Request) -> Response:
        if request.path == "/token":
            return self._exchange(request.form)
        fault = self.begin_call()
        if (
            fault is Fault.UNAUTHORIZED
            or request.headers.get("authorization") != f"Bearer {self._access_token}"
        ):
            return _error(401, "Request had invalid authentication credentials.")
        if (request.method, request.path) != ("POST", f"/v1/projects/{PROJECT}/messages:send"):
            return _error(403, "The caller may not use this project.")
        if fault is Fault.HANG:
            return await self.hang()
        if fault is Fault.ERROR:
            return _error(500, "Internal error.", "INTERNAL")
        if fault is Fault.UNAVAILABLE:
            return _error(503, "The service is unavailable.", "UNAVAILABLE")
        if fault is Fault.THROTTLE or not self.within_limit():
            wait = {"retry-after": str(self.switches.retry_after)}
            return _error(429, "The project's quota is used up.", "QUOTA_EXCEEDED", wait)
        try:
            body = fcm_schema.read(request.json)
            message = body.get("message", {})
            token = _check(message)
        except ValueError as error:
            return _error(400, str(error), "INVALID_ARGUMENT")
        if token.startswith("dead"):
            return _error(404, "Requested entity was not found.", "UNREGISTERED")
        if fault is Fault.DECLINE or token.startswith("declined"):
            return _error(403, "SenderId mismatch", "SENDER_ID_MISMATCH")
        message_id = f"0:{next(self._ids)}"
        if not body.get("validateOnly"):
            shown, android = message.get("notification", {}), message.get("android", {})
            self.take(
                token,
                id=message_id,
                title=shown.get("title", ""),
                body=shown.get("body", ""),
                data=message.get("data", {}),
                ttl=float(android["ttl"][:-1]) if "ttl" in android else None,
                collapseId=android.get("collapseKey"),
                payload=orjson.Fragment(request.body),
            )
        name = f"projects/{PROJECT}/messages/{message_id}"
        return await self.acknowledge(fault, json_response(200, {"name": name}))

    def _exchange(self, form: dict[str, str]) -> Response:
        try:
            claims = jwt.decode(
                form.get("assertion", ""),
                self._key,
                ["RS256"],
                audience="https://oauth2.googleapis.com/token",
                issuer=SERVICE_ACCOUNT,
            )
        except jwt.InvalidTokenError as error:
            return json_response(400, {"error": "invalid_grant", "error_description": str(error)})
        if form.get("grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer":
            return json_response(400, {"error": "unsupported_grant_type"})
        if _SCOPES.isdisjoint(claims.get("scope", "").split()):
            return json_response(400, {"error": "invalid_scope"})
        granted = {"access_token": self._access_token, "expires_in": 3600, "token_type": "Bearer"}
        return json_response(200, granted)


def _check(message: dict[str, Any]) -> str:
    """Return the message's token, or raise ValueError for what FCM refuses beyond its schema."""
    if len(message.keys() & {"token", "fid", "topic", "condition"}) != 1:
        raise ValueError("A message needs exactly one target.")
    token: str = message.get("token") or message.get("fid", "")
    if not token or token.startswith("invalid"):
        raise ValueError("The registration token is not valid.")
    if {"android", "androidV2"} <= message.keys():
        raise ValueError("A message cannot have both android and androidV2.")
    android, web = message.get("android", {}), message.get("webpush", {})
    data = android.get("data", message.get("data", {}))
    for key in filter(_RESERVED_KEY.match, data):
        raise ValueError(f"Invalid data key: {key}.")
    shown = message.get("notification", {}) | android.get("notification", {})
    size = sum(len(f"{key}{value}".encode()) for key, value in (*data.items(), *shown.items()))
    if max(size, len(orjson.dumps(message.get("apns", {}).get("payload")))) > 4096:
        raise ValueError("The message is too big.")
    if not 0 <= float(android.get("ttl", "0s")[:-1]) <= 2_419_200:
        raise ValueError("Invalid value at 'message.android.ttl'.")
    if not web.get("fcmOptions", {}).get("link", "https://").startswith("https://"):
        raise ValueError("The link of a web push must be HTTPS.")
    return token


def _error(
    status: int, text: str, code: str = "", headers: dict[str, str] | None = None
) -> Response:
    detail = {"@type": "type.googleapis.com/google.firebase.fcm.v1.FcmError", "errorCode": code}
    error = {
        "code": status,
        "message": text,
        "status": _STATUSES[status],
        "details": [detail] if code else [],
    }
    return json_response(status, {"error": error}, headers)
