"""Apple Push Notification service, over HTTP/2 with a signed token."""

import time
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import jwt
import orjson

from notifier.channels import push_payloads
from notifier.codes import Channel, Priority
from notifier.providers import http
from notifier.providers.base import BaseProvider, Message, Outcome, Result
from notifier.providers.options import Options

# Apple refuses a token that is older than an hour, or that is replaced within 20 minutes.
TOKEN_SECONDS = 40 * 60

_RESULTS = {
    "BadTopic": Result.MISCONFIGURED,
    "MissingTopic": Result.MISCONFIGURED,
    "TopicDisallowed": Result.MISCONFIGURED,
    "IdleTimeout": Result.RETRY,
    "UnrelatedKeyIdInToken": Result.RETRY,
    # A wrong environment or topic gives these for every device, so they retire no token.
    "BadDeviceToken": Result.DECLINED,
    "DeviceTokenNotForTopic": Result.DECLINED,
    "BadPath": Result.REJECTED,
}


class Provider(BaseProvider):
    channel = Channel.PUSH
    platform = "apns"
    concurrency = 1000

    def __init__(self, options: Options) -> None:
        self._http = http.Http(options, "https://api.push.apple.com", http2=True)
        self.longest_call_seconds = self._http.longest_call_seconds
        self._topic = options.text("topic")
        self._team_id = options.text("team_id")
        self._key_id = options.text("key_id")
        self._key = options.file("key_file").read_bytes()
        try:
            self._sign()
        except (ValueError, TypeError, AttributeError, jwt.PyJWTError):
            options.refuse("key_file", "is not a .p8 key from Apple")

    async def send(self, message: Message) -> Outcome:
        if time.time() - self._signed_at > TOKEN_SECONDS:
            self._sign()
        signed_at, content = self._signed_at, message.content
        handling = push_payloads.Handling(
            message.priority != Priority.BULK, message.collapse_id, int(message.expires_at)
        )
        headers = {
            "authorization": self._authorization,
            "apns-topic": self._topic,
            **push_payloads.apple_headers(content, handling),
        }
        payload = push_payloads.apple_payload(content, urgent=handling.urgent)
        path = f"/3/device/{quote(message.address, safe='')}"
        response = await self._http.post(path, headers, orjson.dumps(payload))
        if isinstance(response, Outcome):
            return response
        if response.status == 200:
            return Outcome(Result.ACCEPTED, message_id=response.headers.get("apns-id"))
        return self._read_error(response, signed_at)

    def _sign(self) -> None:
        self._signed_at = time.time()
        claims = {"iss": self._team_id, "iat": int(self._signed_at)}
        token = jwt.encode(claims, self._key, "ES256", {"kid": self._key_id})
        self._authorization = f"bearer {token}"

    def _read_error(self, response: http.Response, signed_at: float) -> Outcome:
        body = http.json_object(response)
        reason = str(body.get("reason", ""))
        detail = f"{response.status} {reason}".strip()
        if response.status == 410:
            return Outcome(Result.DEAD_ADDRESS, detail, since=_moment(body.get("timestamp")))
        if reason == "TooManyRequests":
            # The limit is this device's.
            wait = http.retry_after(response)
            return Outcome(Result.THROTTLED, detail, retry_after=wait, local=True)
        # If a token that was only just signed has expired, our clock is wrong.
        if reason == "ExpiredProviderToken" and time.time() - signed_at > self._http.timeout:
            if signed_at == self._signed_at:
                self._sign()
            return Outcome(Result.THROTTLED, detail, retry_after=0, local=True)
        if reason in _RESULTS:
            return Outcome(_RESULTS[reason], detail)
        return http.outcome_by_status(response, detail)


def _moment(milliseconds: Any) -> datetime | None:
    try:
        return datetime.fromtimestamp(float(milliseconds) / 1000, UTC)
    except (TypeError, ValueError, OverflowError, OSError):
        return None
