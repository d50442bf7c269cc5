"""Stands in for Google's token endpoint and for FCM HTTP v1."""

import hmac
import re
from itertools import count
from typing import Any

import jwt
import orjson
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from notifier.sandbox.credentials import PROJECT, SERVICE_ACCOUNT, Credentials
from notifier.sandbox.standin import StandIn
from notifier.sandbox.switches import Fault
from notifier.sandbox.wire import Request, Response, json_response

_SCOPES = {
    "https://www.googleapis.com/auth/firebase.messaging",
    "https://www.googleapis.com/auth/cloud-platform",
}
_FIELDS = {
    "token",
    "fid",
    "notification",
    "data",
    "android",
    "apns",
    "webpush",
    "fcm_options",
    "fcmOptions",
}
_RESERVED_KEY = re.compile(r"from$|message_type$|google|gcm")
_TTL = re.compile(r"\d+(\.\d+)?s")
_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


class Fcm(StandIn):
    """A token that starts with `dead` is unregistered; `invalid` and `declined` are refused."""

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
            return _error(503, "The service is unavailable.", "UNAVAILABLE")
        if fault is Fault.THROTTLE or not self.within_limit():
            wait = {"retry-after": str(self.switches.retry_after)}
            return _error(429, "The project's quota is used up.", "QUOTA_EXCEEDED", wait)
        body = request.json
        try:
            message = body["message"]
            token = _check(message)
        except (TypeError, KeyError, AttributeError):
            return _error(400, "The body is not a message.")
        except ValueError as error:
            return _error(400, str(error), "INVALID_ARGUMENT")
        if token.startswith("dead"):
            return _error(404, "Requested entity was not found.", "UNREGISTERED")
        if fault is Fault.DECLINE or token.startswith("declined"):
            return _error(403, "SenderId mismatch", "SENDER_ID_MISMATCH")
        message_id = f"0:{next(self._ids)}"
        if not (body.get("validate_only") or body.get("validateOnly")):
            shown, android = message.get("notification", {}), message.get("android", {})
            self.take(
                token,
                id=message_id,
                title=shown.get("title", ""),
                body=shown.get("body", ""),
                data=message.get("data", {}),
                ttl=float(android["ttl"][:-1]) if "ttl" in android else None,
                collapseId=android.get("collapse_key") or android.get("collapseKey"),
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
    """The message's token. Raises ValueError for what FCM would refuse."""
    for unknown in message.keys() - _FIELDS:
        raise ValueError(f'Unknown name "{unknown}" at message.')
    token = message.get("token") or message.get("fid")
    if not isinstance(token, str) or token.startswith("invalid"):
        raise ValueError("The registration token is not valid.")
    size = 0
    for key, value in (*message.get("data", {}).items(), *message.get("notification", {}).items()):
        if not isinstance(value, str) or _RESERVED_KEY.match(key):
            raise ValueError(f"Invalid key or value at {key}.")
        size += len(key.encode()) + len(value.encode())
    if size > 4096:
        raise ValueError("The message is too big.")
    android = message.get("android", {})
    ttl = android.get("ttl", "0s")
    if not _TTL.fullmatch(ttl) or float(ttl[:-1]) > 2_419_200:
        raise ValueError("Invalid value at message.android.ttl.")
    if android.get("priority", "normal").lower() not in ("normal", "high"):
        raise ValueError("Invalid value at message.android.priority.")
    for platform in ("apns", "webpush"):
        if not all(
            isinstance(v, str) for v in message.get(platform, {}).get("headers", {}).values()
        ):
            raise ValueError(f"Invalid value at message.{platform}.headers.")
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
