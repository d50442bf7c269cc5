"""Access tokens for Microsoft 365's SMTP, by OAuth's grant of client credentials."""

import asyncio
import re
from time import time
from urllib.parse import urlencode

from notifier.providers import http
from notifier.providers.base import Outcome, Result
from notifier.providers.options import Options

URL = "https://login.microsoftonline.com"
SCOPE = "https://outlook.office365.com/.default"
OPTIONS = ("tenant_id", "client_id", "client_secret")

_HEADERS = {"content-type": "application/x-www-form-urlencoded"}
_RENEW_EARLY_SECONDS = 300


class AccessTokens:
    """Keeps one token for all of a process's connections."""

    def __init__(self, options: Options) -> None:
        tenant = options.text("tenant_id")
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.-]*", tenant):
            options.refuse("tenant_id", "must be the directory's id, or one of its domains")
        self._http = http.Http(options, URL)
        self._path = f"/{tenant}/oauth2/v2.0/token"
        self._form = {
            "grant_type": "client_credentials",
            "client_id": options.text("client_id"),
            "client_secret": options.text("client_secret"),
            "scope": options.text("scope", SCOPE),
        }
        self._token = ""
        self._renew_at = self._expires_at = 0.0
        self._renewal: asyncio.Task[Outcome | None] | None = None

    async def get(self) -> str | Outcome:
        """Return a token, or else the outcome of a mail that needs one."""
        if time() < self._renew_at:
            return self._token
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew())
        # Calls share the exchange, so one that is cut off must not cancel it.
        failure = await asyncio.shield(self._renewal)
        return failure if failure and time() >= self._expires_at else self._token

    def discard(self, token: str) -> None:
        """Forget a token that was refused. A permission granted since is only in a new one."""
        if token == self._token:
            self._renew_at = self._expires_at = 0

    async def _renew(self) -> Outcome | None:
        asked_at = time()
        response = await self._http.post(self._path, _HEADERS, urlencode(self._form).encode())
        if isinstance(response, Outcome):
            # Whatever became of this request, no mail has been sent.
            return Outcome(Result.RETRY, f"No access token: {response.detail}")
        body = http.json_object(response)
        token, life = body.get("access_token"), str(body.get("expires_in"))
        if response.status != 200 or not (token and isinstance(token, str) and life.isdecimal()):
            return _failure(response)
        self._token, self._expires_at = token, asked_at + int(life)
        self._renew_at = self._expires_at - min(_RENEW_EARLY_SECONDS, int(life) / 2)
        return None


def _failure(response: http.Response) -> Outcome:
    body = http.json_object(response)
    cause = body.get("error_description") or body.get("error") or "The answer has none"
    detail = f"No access token: {response.status} {' '.join(str(cause).split())}"
    if response.status == 429:
        return Outcome(Result.THROTTLED, detail, retry_after=http.retry_after(response))
    passing = response.status >= 500 or response.status == 408
    return Outcome(Result.RETRY if passing else Result.MISCONFIGURED, detail)
