"""Web Push (RFC 8030), straight to each browser's own push service."""

import time
from dataclasses import dataclass, field
from functools import lru_cache

import http_ece
import orjson
from cryptography.hazmat.primitives.asymmetric import ec

from notifier.channels import push, push_payloads, push_subscriptions
from notifier.codes import Channel, Priority
from notifier.providers import http
from notifier.providers.base import BaseProvider, Message, Outcome, Result
from notifier.providers.options import Options
from notifier.providers.webpush_breaker import Breaker
from notifier.providers.webpush_hosts import PUSH_SERVICES, AllowedHosts
from notifier.providers.webpush_vapid import RENEW_AFTER_SECONDS, Vapid

# Push services take 4,096 bytes, of which the encryption needs 103.
MAX_PAYLOAD_BYTES = 3993
DEFAULT_RETRY_AFTER = 10.0

# A wildcard lets browsers name any number of hosts.
_HOSTS_REMEMBERED = 1024
# While a push service is down, every turn of a message is a write, and bulk ones are many.
_LONGEST_BACKOFF_SECONDS = {Priority.CRITICAL: 5, Priority.TRANSACTIONAL: 30, Priority.BULK: 900}
_FAILURES = (Result.THROTTLED, Result.RETRY, Result.UNKNOWN)


@dataclass
class _PushService:
    breaker: Breaker = field(default_factory=Breaker)
    authorization: str = ""
    signed_at: float = 0


class Provider(BaseProvider):
    channel = Channel.PUSH
    platform = push.WEB_PUSH
    concurrency = 1000

    def __init__(self, options: Options) -> None:
        self._http = http.Http(options, default_url="")
        self.longest_call_seconds = self._http.longest_call_seconds
        self.vapid = Vapid(options)
        try:
            self.allowed_hosts = AllowedHosts(options.words("allowed_hosts", list(PUSH_SERVICES)))
        except ValueError as error:
            options.refuse("allowed_hosts", str(error))
        self._service_at = lru_cache(_HOSTS_REMEMBERED)(lambda host: _PushService())

    async def send(self, message: Message) -> Outcome:
        try:
            host, path = self.allowed_hosts.check(message.address)
        except ValueError as error:
            # Another account may allow it.
            return Outcome(Result.DECLINED, str(error), local=True)
        handling = push_payloads.Handling(
            message.priority != Priority.BULK,
            message.collapse_id,
            int(message.expires_at),
            min(message.seconds_left, push_payloads.MAX_TTL_SECONDS),
        )
        payload = orjson.dumps(push_payloads.web_payload(message.content, handling))
        if len(payload) > MAX_PAYLOAD_BYTES:
            detail = f"It takes {len(payload):,} bytes, and a browser can get {MAX_PAYLOAD_BYTES:,}"
            return Outcome(Result.REJECTED, detail)

        breaker = self._service_at(host).breaker
        if not breaker.admit():
            wait = min(breaker.backoff(), _LONGEST_BACKOFF_SECONDS[message.priority])
            detail = f"{host} is failing or overloaded, so it was not called"
            return Outcome(Result.THROTTLED, detail, retry_after=wait, local=True)
        response = await self._http.post(
            path if self._http.base_url else message.address,
            self._headers(host, push_payloads.web_headers(message.content, handling)),
            encrypt(payload, message.keys),
        )
        outcome = response if isinstance(response, Outcome) else _read_response(response)
        if outcome.result in _FAILURES:
            breaker.note_failure(message.key.recipient, outcome.retry_after)
        else:
            breaker.note_answer()
        if outcome.result is Result.ACCEPTED:
            return outcome
        detail = f"{host}: {outcome.detail}"
        return outcome._replace(detail=detail, partial=outcome.result in _FAILURES)

    def _headers(self, host: str, of_message: dict[str, str]) -> dict[str, str]:
        service, now = self._service_at(host), time.time()
        if not 0 <= now - service.signed_at < RENEW_AFTER_SECONDS:
            service.authorization, service.signed_at = self.vapid.authorization(host), now
        headers = of_message | {
            "Authorization": service.authorization,
            "Content-Encoding": "aes128gcm",
            "Content-Type": "application/octet-stream",
        }
        # Apple refuses topics that the standard allows. The tag still replaces what is shown.
        if host.endswith(".push.apple.com"):
            headers.pop("Topic", None)
        return headers


def encrypt(payload: bytes, keys: bytes) -> bytes:
    """Encrypt for one browser as RFC 8291 says, with a key and a salt that are used only once."""
    public_key, auth_secret = push_subscriptions.split_keys(keys)
    own_key = ec.generate_private_key(ec.SECP256R1())
    return http_ece.encrypt(payload, private_key=own_key, dh=public_key, auth_secret=auth_secret)


def _read_response(response: http.Response) -> Outcome:
    """Classify an answer. None stops the account by itself, since a stranger chose the URL."""
    status = response.status
    if status in (201, 202):
        return Outcome(Result.ACCEPTED)
    # Microsoft gives its reason in a header, and the others in the body.
    reason = response.headers.get("x-wns-error-description") or response.content[:200].decode(
        errors="replace"
    )
    detail = " ".join([str(status), *reason.split()])
    if status in (404, 410):
        return Outcome(Result.DEAD_ADDRESS, detail)
    if status in (401, 403):
        # One subscription that was made for another key, or else all of them, if ours is wrong.
        return Outcome(Result.DECLINED, detail)
    # Microsoft throttles with a 406.
    if status in (406, 429):
        wait = http.retry_after(response) or DEFAULT_RETRY_AFTER
        return Outcome(Result.THROTTLED, detail, retry_after=wait, local=True)
    outcome = http.outcome_by_status(response, detail)
    return Outcome(Result.REJECTED, detail) if outcome.result is Result.MISCONFIGURED else outcome
