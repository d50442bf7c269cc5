"""Firebase Cloud Messaging, HTTP v1."""

import asyncio
import time
from datetime import UTC
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any

import orjson
import requests
from google.auth.exceptions import RefreshError, TransportError
from google.auth.transport.requests import Request
from google.oauth2.service_account import Credentials

from notifier.channels import push_payloads
from notifier.channels.content import Content
from notifier.codes import Channel, Priority
from notifier.providers import http
from notifier.providers.base import TOO_LATE, BaseProvider, Message, Outcome, Result
from notifier.providers.options import Options

URL = "https://fcm.googleapis.com"
SCOPE = "https://www.googleapis.com/auth/firebase.messaging"
# FCM's quota refills once a minute.
DEFAULT_RETRY_AFTER = 60.0
_RENEW_EARLY_SECONDS = 300
# Besides `fcm` and `apns`, only these parts of a push affect the platforms' own fields.
_PLATFORM_PARTS = ("image", "url", "sound", "badge", "collapse_key", "silent")
_platform_parts = attrgetter(*_PLATFORM_PARTS)


class Provider(BaseProvider):
    channel = Channel.PUSH
    platform = "fcm"

    def __init__(self, options: Options) -> None:
        self._http = http.Http(options, URL, http2=options.url("base_url", URL) == URL)
        self.longest_call_seconds = self._http.longest_call_seconds
        self.concurrency = 2000 if self._http.multiplexes else 64
        try:
            self._credentials = Credentials.from_service_account_file(
                options.file("credentials_file"), scopes=[SCOPE]
            )
        except (ValueError, AttributeError) as error:
            options.refuse("credentials_file", f"is not a service account's key: {error}")
        project = options.text("project_id", self._credentials.project_id)
        self._path = f"/v1/projects/{project}/messages:send"
        self._headers: dict[str, str] = {}
        self._signed_in_at = self._renew_at = 0.0
        self._signing_in: asyncio.Task[Outcome | None] | None = None

    async def send(self, message: Message) -> Outcome:
        if time.time() >= self._renew_at:
            if failure := await self._sign_in():
                return failure
            if message.has_expired:
                return TOO_LATE
        response = await self._http.post(self._path, self._headers, _encode(message))
        if isinstance(response, Outcome):
            return response
        body = http.json_object(response)
        if response.status == 200 and "name" in body:
            return Outcome(Result.ACCEPTED, "", str(body["name"]).rpartition("/")[2])
        error = body.get("error")
        return self._read_error(response, error if isinstance(error, dict) else {})

    async def _sign_in(self) -> Outcome | None:
        """Get an access token. Calls that need one at the same time share one exchange."""
        if self._signing_in is None or self._signing_in.done():
            self._signing_in = asyncio.create_task(asyncio.to_thread(self._fetch_token))
        return await self._signing_in

    def _fetch_token(self) -> Outcome | None:
        verify = str(self._http.ca_file) if self._http.ca_file else True
        try:
            with requests.Session() as session:
                request = partial(Request(session), timeout=self._http.timeout, verify=verify)
                self._credentials.refresh(request)
        except (RefreshError, TransportError) as error:
            passing = isinstance(error, TransportError) or error.retryable
            result = Result.RETRY if passing else Result.MISCONFIGURED
            return Outcome(result, f"No access token: {error.args[0]}")
        self._headers = {
            "authorization": f"Bearer {self._credentials.token}",
            "content-type": "application/json",
        }
        self._signed_in_at = now = time.time()
        expiry = self._credentials.expiry
        life = expiry.replace(tzinfo=UTC).timestamp() - now if expiry else 3600
        self._renew_at = now + max(life - _RENEW_EARLY_SECONDS, life / 2)
        return None

    def _read_error(self, response: http.Response, error: dict[str, Any]) -> Outcome:
        details = [item for item in error.get("details") or () if isinstance(item, dict)]
        code = next((item["errorCode"] for item in details if "errorCode" in item), "")
        detail = f"{response.status} {code or error.get('status', '')}: {error.get('message', '')}"
        if code == "UNREGISTERED":
            return Outcome(Result.DEAD_ADDRESS, detail)
        if code == "SENDER_ID_MISMATCH":
            # One token of another project, or else all of them, if the key is the wrong one.
            return Outcome(Result.DECLINED, detail)
        if code in ("THIRD_PARTY_AUTH_ERROR", "APNS_AUTH_ERROR"):
            # The project's Apple or web key is wrong, which must not stop its Android devices.
            return Outcome(Result.RETRY, detail, local=True)
        if response.status == 401:
            self._renew_at = 0
            if time.time() - self._signed_in_at > self._http.timeout:
                return Outcome(Result.THROTTLED, detail, retry_after=0, local=True)
        if response.status == 429:
            wait = http.retry_after(response)
            return Outcome(
                Result.THROTTLED,
                detail,
                retry_after=DEFAULT_RETRY_AFTER if wait is None else wait,
                # Google documents no fixed form: the violation or the message names the quota.
                local="device" in f"{details} {error.get('message')}".lower(),
            )
        return http.outcome_by_status(response, detail)


def _encode(message: Message) -> bytes:
    content = message.content
    handling = (
        message.priority != Priority.BULK,
        message.collapse_id,
        int(message.expires_at),
        min(message.seconds_left, push_payloads.MAX_TTL_SECONDS),
    )
    if content.fcm or content.apns:
        fields = push_payloads.fcm_message(content, push_payloads.Handling(*handling))
    else:
        fields = push_payloads.fcm_for_every_platform(content)
        fields |= _platforms(handling, _platform_parts(content))
    fields["token"] = message.address
    return orjson.dumps({"message": fields})


@lru_cache(maxsize=256)
def _platforms(
    handling: tuple[bool, str, int, int], parts: tuple[Any, ...]
) -> dict[str, orjson.Fragment]:
    """Encode the platforms' fields. A fan-out shares them, so this runs once a second."""
    content = Content(**dict(zip(_PLATFORM_PARTS, parts, strict=True)))
    fields = push_payloads.fcm_message(content, push_payloads.Handling(*handling))
    return {name: orjson.Fragment(orjson.dumps(fields[name])) for name in push_payloads.PLATFORMS}
