"""Posts events to a receiver as Standard Webhooks."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any, NamedTuple

import orjson
import requests
from requests.adapters import HTTPAdapter
from standardwebhooks import Webhook
from urllib3 import Timeout

from notifier.providers import http

TIMEOUT_SECONDS = 15
AT_ONCE = 100


class Event(NamedTuple):
    # The same for every attempt, so that the receiver can tell a repeat.
    id: str
    body: dict[str, Any]


class PostResult(NamedTuple):
    fault: str = ""
    retry_after: float | None = None
    # The receiver asks never to be called again.
    gone: bool = False


def post_all(url: str, secret: str, events: list[Event]) -> list[PostResult]:
    """Posts them side by side, so that a batch takes one timeout at most."""
    with ThreadPoolExecutor(AT_ONCE, "callback") as threads:
        return list(threads.map(partial(_post, _session(), url, Webhook(secret)), events))


@cache
def _session() -> requests.Session:
    """Keeps connections open between batches: a TLS handshake costs more than a callback."""
    session, adapter = requests.Session(), HTTPAdapter(pool_maxsize=AT_ONCE)
    session.mount("http://", adapter)
    session.mount("https://", adapter)
    return session


def _post(session: requests.Session, url: str, signer: Webhook, event: Event) -> PostResult:
    body, now = orjson.dumps(event.body), datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": event.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(event.id, now, body.decode()),
    }
    timeout: Any = Timeout(total=TIMEOUT_SECONDS)
    try:
        with session.post(
            url, body, headers=headers, timeout=timeout, allow_redirects=False, stream=True
        ) as response:
            head = http.Head(response.status_code, response.headers)
            # Reading a short body frees the connection for the next call; a long one is cut off.
            if response.raw.length_remaining is not None and response.raw.length_remaining < 4096:
                response.raw.drain_conn()
    except requests.Timeout:
        return PostResult(f"No answer within {TIMEOUT_SECONDS} s.")
    except (requests.RequestException, ValueError) as error:
        return PostResult(f"The call failed with {type(error).__name__}.")
    if 200 <= head.status < 300:
        return PostResult()
    return PostResult(
        f"The receiver answered {head.status}.", http.retry_after(head), head.status == 410
    )
