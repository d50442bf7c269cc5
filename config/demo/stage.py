"""The helpers that every scene of the demo uses."""

import json
import secrets
import time
from collections.abc import Callable
from typing import Any, TypeVar

import requests
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")
# What was sent, and what the sandbox received.
SummaryLine = tuple[str, str]

_PATIENCE_SECONDS = 120


class Stuck(Exception):
    """A scene cannot go on, for the reason that its message gives."""


class Stage:
    def __init__(self, url: str, api_key: str, sandbox_url: str, console: Console) -> None:
        self.console = console
        # In every id, so that the demo can be played again on the same data.
        self.run = secrets.token_hex(2)
        self._url, self._sandbox_url = url, sandbox_url
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.headers["Authorization"] = f"Bearer {api_key}"

    def call(self, method: str, path: str, body: Any = None, *, csv: str = "") -> Any:
        response = self._request(method, path, body, csv)
        return response.json() if response.content else None

    def lines(self, path: str) -> list[Any]:
        """Fetch a response in JSON Lines, and parse each line."""
        return list(map(json.loads, self._request("GET", path).iter_lines()))

    def _request(
        self, method: str, path: str, body: Any = None, csv: str = ""
    ) -> requests.Response:
        sent: dict[str, Any] = (
            {"data": csv.encode(), "headers": {"Content-Type": "text/csv"}}
            if csv
            else {"json": body}
        )
        response = self._session.request(
            method, self._url + path, timeout=_PATIENCE_SECONDS, **sent
        )
        if not response.ok:
            raise Stuck(f"{method} {path} answered {response.status_code}: {response.text}")
        return response

    def notify(
        self, user_id: str, type: str, attachments: Any = None, to: Any = None, **data: Any
    ) -> dict[str, Any]:
        """Send a notification, and return it once it is final."""
        body = {
            "userId": user_id,
            "type": type,
            "data": data,
            "attachments": attachments,
            "to": to,
            "idempotencyKey": secrets.token_hex(8),
        }
        path = f"/notifications/{self.call('POST', '/notifications', body)['notificationId']}"
        return self.until(lambda: (found := self.call("GET", path))["final"] and found)

    def sandbox(self, path: str, **query: Any) -> Any:
        return self._session.get(f"{self._sandbox_url}/api/{path}", params=query, timeout=30).json()

    def until(self, condition: Callable[[], T]) -> T:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (result := condition()):
            if time.monotonic() > deadline:
                raise Stuck("It is getting nowhere. The machine may be too busy: see the logs.")
            time.sleep(0.1)
        return result

    def follow(self, title: str, total: int, done: Callable[[], int]) -> None:
        """Show a progress bar until `done` reaches the total."""
        with Progress(
            *Progress.get_default_columns(), MofNCompleteColumn(), console=self.console
        ) as bar:
            task = bar.add_task(title, total=total)

            def finished() -> bool:
                bar.update(task, completed=done())
                return bar.finished

            self.until(finished)
