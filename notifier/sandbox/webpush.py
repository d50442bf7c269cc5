"""Stands in for a browser's push service, and for the browsers behind it."""

import re
import time
from base64 import urlsafe_b64encode
from typing import Any

import http_ece
import jwt
import orjson
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from notifier.sandbox.credentials import PUSH_SERVICE, Credentials
from notifier.sandbox.standin import StandIn
from notifier.sandbox.switches import Fault
from notifier.sandbox.wire import Request, Response, json_response

_ORIGIN = f"https://{PUSH_SERVICE}"
_PATH = "/webpush/"
_NAME = re.compile(r"[\w.-]{1,200}", re.ASCII)
_AUTHORIZATION = re.compile(r"vapid t=(?P<token>[\w.-]+), ?k=(?P<key>[\w-]+)")
_TOPIC = re.compile(r"[\w-]{1,32}", re.ASCII)
_URGENCIES = ("very-low", "low", "normal", "high")
_SHOWN_HEADERS = ("ttl", "urgency", "topic")


class WebPush(StandIn):
    """The Web Push stand-in.

    A browser's keys are derived from its name, so its subscription outlives a restart. A name that
    starts with `dead` has unsubscribed; `invalid` and `declined` are refused.
    """

    name = "webpush"
    channel = "push"

    def __init__(self, credentials: Credentials) -> None:
        super().__init__()
        self._credentials = credentials
        self._vapid_key = credentials.vapid_key.public_key()

    def subscription(self, browser: str) -> dict[str, Any]:
        """Return what `PushSubscription.toJSON()` would give in the browser of this name."""
        if not _NAME.fullmatch(browser):
            raise ValueError("Name the browser in letters, digits, dots, - and _.")
        key, auth_secret = self._keys(browser)
        return {
            "endpoint": f"{_ORIGIN}{_PATH}{browser}",
            "expirationTime": None,
            "keys": {"p256dh": _encode_key(key.public_key()), "auth": _encode(auth_secret)},
        }

    def handles(self, request: Request) -> bool:
        return request.path.startswith(_PATH)

    async def answer(self, request: Request) -> Response:
        fault = self.begin_call()
        if fault is Fault.UNAUTHORIZED:
            return _error(403, "BadJwtToken")
        if refusal := self._check_vapid(request.headers.get("authorization", "")):
            return refusal
        if fault is Fault.HANG:
            return await self.hang()
        if fault is Fault.ERROR:
            return _error(500, "InternalServerError")
        if fault is Fault.UNAVAILABLE:
            return _error(503, "ServiceUnavailable")
        if fault is Fault.DECLINE:
            return _error(403, "VapidPkHashMismatch")
        if fault is Fault.THROTTLE or not self.within_limit():
            wait = {"retry-after": str(self.switches.retry_after)}
            return json_response(429, {"reason": "TooManyRequests"}, wait)
        browser = request.path.removeprefix(_PATH)
        if refusal := _check(request, browser):
            return refusal
        key, auth_secret = self._keys(browser)
        try:
            text = http_ece.decrypt(request.body, private_key=key, auth_secret=auth_secret)
            shown = orjson.loads(text)["notification"]
        except (http_ece.ECEException, ValueError, TypeError, KeyError):
            # A real service would take it, and the browser would drop it without a word.
            return _error(400, "TheBrowserCannotReadIt")
        headers = request.headers
        self.take(
            _ORIGIN + request.path,
            title=shown.get("title", ""),
            body=shown.get("body", ""),
            data=shown.get("data", {}),
            ttl=int(headers["ttl"]),
            collapseId=shown.get("tag"),
            headers={name: headers.get(name) for name in _SHOWN_HEADERS if headers.get(name)},
            payload=orjson.Fragment(text),
        )
        return await self.acknowledge(fault, Response(201, b"", []))

    def _keys(self, browser: str) -> tuple[ec.EllipticCurvePrivateKey, bytes]:
        credentials = self._credentials
        return credentials.p256_key(f"p256dh {browser}"), credentials.derive(f"auth {browser}")[:16]

    def _check_vapid(self, authorization: str) -> Response | None:
        if not (given := _AUTHORIZATION.fullmatch(authorization)):
            return _error(401, "BadAuthorizationHeader")
        if given["key"] != _encode_key(self._vapid_key):
            return _error(403, "VapidPkHashMismatch")
        try:
            claims = jwt.decode(
                given["token"],
                self._vapid_key,
                ["ES256"],
                {"require": ["exp", "sub"]},
                audience=_ORIGIN,
            )
        except jwt.InvalidTokenError:
            return _error(403, "BadJwtToken")
        has_contact = claims["sub"].startswith(("mailto:", "https://"))
        ends_in_a_day = claims["exp"] <= time.time() + 86_400
        return None if has_contact and ends_in_a_day else _error(403, "BadJwtToken")


def _check(request: Request, browser: str) -> Response | None:
    headers = request.headers
    ttl, topic = headers.get("ttl", ""), headers.get("topic", "none")
    for wrong, status, reason in (
        (request.method != "POST", 405, "MethodNotAllowed"),
        (not _NAME.fullmatch(browser), 404, "BadPath"),
        (not ttl.isdecimal() or int(ttl) == 0, 400, "BadTtl"),
        (headers.get("urgency", "normal") not in _URGENCIES, 400, "BadUrgency"),
        # No base64 is one character longer than a multiple of four.
        (not _TOPIC.fullmatch(topic) or len(topic) % 4 == 1, 400, "BadWebPushTopic"),
        (headers.get("content-encoding") != "aes128gcm", 400, "BadWebPushRequest"),
        (len(request.body) > 4096, 413, "PayloadTooLarge"),
        (browser.startswith("invalid"), 400, "BadWebPushRequest"),
        (browser.startswith("declined"), 403, "VapidPkHashMismatch"),
        (browser.startswith("dead"), 410, "Unregistered"),
    ):
        if wrong:
            return _error(status, reason)
    return None


def _encode_key(key: ec.EllipticCurvePublicKey) -> str:
    return _encode(key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint))


def _encode(raw: bytes) -> str:
    return urlsafe_b64encode(raw).rstrip(b"=").decode()


def _error(status: int, reason: str) -> Response:
    return json_response(status, {"reason": reason})
