"""Calls the local site, as a provider calls a webhook, or an app's backend the API."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode, urlsplit

import pyqwest

from notifier.sandbox.switches import Receipts, Switches

_NO_ANSWER = (OSError, pyqwest.ReadError, pyqwest.WriteError, pyqwest.RemoteProtocolError)


class Site:
    """A client of the local site. Whatever host a webhook's URL names, the call goes there."""

    def __init__(self, url: str, public_url: str, api_key: Callable[[], str]) -> None:
        self.public_url = public_url
        self.url = url
        self._api_key = api_key
        self._client = pyqwest.Client(pyqwest.HTTPTransport(timeout=5, enable_otel=False))
        self._tasks: set[asyncio.Task[Any]] = set()

    async def post(
        self, url: str, sent: Mapping[str, str] | bytes, headers: Mapping[str, str]
    ) -> int:
        """Post a form or JSON up to four times. Return the last status, or 0 for no answer."""
        parts = urlsplit(url)
        path = parts.path.removeprefix(urlsplit(self.public_url).path)
        target = f"{self.url}{path}?{parts.query}".removesuffix("?")
        body = sent if isinstance(sent, bytes) else urlencode(sent).encode()
        kind = "json" if isinstance(sent, bytes) else "x-www-form-urlencoded"
        headers = {**headers, "content-type": f"application/{kind}"}
        status = 0
        for wait in (0, 1, 2, 4):
            await asyncio.sleep(wait)
            with suppress(*_NO_ANSWER):
                response = await self._client.post(target, headers, body)
                if (status := response.status) < 500:
                    break
        return status

    async def call_api(self, method: str, path: str) -> pyqwest.FullResponse | None:
        headers = {"authorization": f"Bearer {self._api_key()}"}
        with suppress(*_NO_ANSWER):
            return await self._client.execute(method, self.url + path, headers)
        return None

    async def report(self, switches: Switches, post: Callable[[Receipts], Awaitable[None]]) -> None:
        """Post a receipt when the switches say. `post` is told what to report."""

        async def post_later() -> None:
            await asyncio.sleep(switches.receipt_delay)
            await post(switches.receipts)

        if switches.receipts is Receipts.EARLY:
            await post(Receipts.DELIVERED)
        elif switches.receipts is not Receipts.NONE:
            task = asyncio.create_task(post_later())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
