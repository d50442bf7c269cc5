"""Posts callbacks to a receiver as Standard Webhooks."""

import asyncio
import os
from base64 import b64encode
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

import certifi
import orjson
import pyqwest
from standardwebhooks import Webhook as Signer

from notifier.providers import http

# For the whole call, from looking up the host to the last byte.
TIMEOUT_SECONDS = 15
AT_ONCE = 100
_SHORT_BODY_BYTES = 4096
_BROKEN = (pyqwest.ReadError, pyqwest.WriteError, pyqwest.StreamError, pyqwest.RemoteProtocolError)


class Message(NamedTuple):
    # The same for every attempt, so that the receiver can tell a repeat.
    id: str
    body: dict[str, Any]


class PostResult(NamedTuple):
    fault: str = ""
    retry_after: float | None = None
    # The receiver asks never to be called again.
    gone: bool = False


def post_all(url: str, secret: str, messages: list[Message]) -> list[PostResult]:
    """Post messages concurrently, so that a batch takes one timeout at most."""

    async def side_by_side() -> list[PostResult]:
        client, signer = _client(), Signer(secret)
        return await asyncio.gather(*(_post(client, url, signer, message) for message in messages))

    return asyncio.run(side_by_side())


@cache
def _client() -> pyqwest.Client:
    """Return the shared client.

    It keeps connections open, as a TLS handshake costs more than a callback.
    """
    bundle = os.getenv("REQUESTS_CA_BUNDLE") or os.getenv("CURL_CA_BUNDLE") or certifi.where()
    files = Path(bundle).glob("*.[0-9]") if Path(bundle).is_dir() else [Path(bundle)]
    transport = pyqwest.HTTPTransport(
        tls_ca_cert=b"\n".join(file.read_bytes() for file in files),
        http_version=pyqwest.HTTPVersion.HTTP1,
        pool_max_idle_per_host=AT_ONCE,
        pool_idle_timeout=TIMEOUT_SECONDS,
        follow_redirects=False,
        use_system_dns=True,
        enable_gzip=False,
        enable_brotli=False,
        enable_zstd=False,
        enable_otel=False,
    )
    return pyqwest.Client(transport)


async def _post(client: pyqwest.Client, url: str, signer: Signer, message: Message) -> PostResult:
    body, now = orjson.dumps(message.body), datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "user-agent": "Notifier",
        "webhook-id": message.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(message.id, now, body.decode()),
        **_basic_auth(url),
    }
    result = None
    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            client.stream("POST", url, headers, body) as response,
        ):
            # The status stands, whatever becomes of the body.
            result = _judge(response)
            await _skip_body(response)
            return result
    except TimeoutError:
        return result or PostResult(f"No answer within {TIMEOUT_SECONDS} s.")
    except (*_BROKEN, OSError, ValueError, RuntimeError) as error:
        return result or PostResult(f"The call failed with {type(error).__name__}.")


def _basic_auth(url: str) -> dict[str, str]:
    parts = urlsplit(url)
    if parts.password is None:
        return {}
    pair = unquote_to_bytes(f"{parts.username}:{parts.password}")
    return {"authorization": f"Basic {b64encode(pair).decode()}"}


def _judge(response: pyqwest.Response) -> PostResult:
    if 200 <= response.status < 300:
        return PostResult()
    wait = http.retry_after(http.Head(response.status, dict(response.headers.items())))
    return PostResult(f"The receiver answered {response.status}.", wait, response.status == 410)


async def _skip_body(response: pyqwest.Response) -> None:
    """Read a short body, which frees the connection for the next call. A longer one is cut off."""
    length = response.headers.get("content-length") or ""
    if length.isdecimal() and int(length) < _SHORT_BODY_BYTES:
        async for _ in response.content:
            pass
