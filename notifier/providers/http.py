"""The HTTP client of the providers, and the only module that knows pyqwest."""

import asyncio
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import orjson
import pyqwest

from notifier.providers.base import Outcome, Result
from notifier.providers.options import Options

Response = pyqwest.FullResponse

# FCM ends a connection that goes beyond this.
STREAMS_PER_CONNECTION = 100
_HANDSHAKE_SECONDS = 1.0
_LONGEST_RETRY_AFTER = 3600.0


class Head(NamedTuple):
    """The parts of another client's response that `retry_after` and `outcome_by_status` need."""

    status: int
    headers: Mapping[str, str]


class Http:
    """Posts to one host, over as many connections as the calls under way need.

    With an empty `base_url`, each call gives a whole https URL. No redirect is ever followed.
    """

    def __init__(self, options: Options, default_url: str, *, http2: bool = False) -> None:
        self.base_url = options.url("base_url", default_url)
        self.timeout = options.number("timeout", 10)
        # With room for a sign-in, which Google's library tries three times.
        self.longest_call_seconds = 4 * self.timeout + 5
        self.ca_file = options.optional_file("ca_file")
        self._http2 = options.flag("http2", http2)
        self._tls = not self.base_url.startswith("http:")
        self._free_streams: list[_Connection] = []

    @property
    def multiplexes(self) -> bool:
        return self._http2 or self._tls

    async def post(self, path: str, headers: Mapping[str, str], body: bytes) -> Response | Outcome:
        """The response or, when none came, what that means for the message."""
        if not self._free_streams:
            self._free_streams = [_Connection(self._client())] * STREAMS_PER_CONNECTION
        connection = self._free_streams.pop()
        try:
            if not connection.tried.is_set() and self.multiplexes:
                await connection.let_one_go_first()
            return await connection.client.post(self.base_url + path, headers=headers, content=body)
        except ConnectionError as error:
            return Outcome(Result.RETRY, f"Could not connect: {_cause(error)}")
        except TimeoutError:
            return Outcome(Result.UNKNOWN, f"No answer within {self.timeout:g} s")
        except pyqwest.StreamError as error:
            refused = error.code == pyqwest.StreamErrorCode.REFUSED_STREAM
            return Outcome(Result.RETRY if refused else Result.UNKNOWN, _cause(error))
        except (pyqwest.ReadError, pyqwest.WriteError, pyqwest.RemoteProtocolError) as error:
            return Outcome(Result.UNKNOWN, f"The connection broke: {_cause(error)}")
        finally:
            connection.tried.set()
            self._free_streams.append(connection)

    def _client(self) -> pyqwest.Client:
        transport = pyqwest.HTTPTransport(
            tls_ca_cert=self.ca_file.read_bytes() if self.ca_file else None,
            tls_include_system_certs=self._tls and not self.ca_file,
            http_version=pyqwest.HTTPVersion.HTTP2 if self._http2 else None,
            timeout=self.timeout,
            # Below the timeout, so that a failure to connect is never taken for a lost answer.
            connect_timeout=self.timeout / 2,
            pool_max_idle_per_host=STREAMS_PER_CONNECTION,
            follow_redirects=False,
            use_system_dns=True,
            enable_otel=False,
        )
        return pyqwest.Client(transport)


class _Connection:
    def __init__(self, client: pyqwest.Client) -> None:
        self.client = client
        self.tried = asyncio.Event()
        self._opening = False

    async def let_one_go_first(self) -> None:
        """Let one call go alone at first.

        Until HTTP/2 is agreed, each would open a connection of its own.
        """
        if self._opening:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.tried.wait(), _HANDSHAKE_SECONDS)
        self._opening = True


def json_object(response: Response) -> dict[str, Any]:
    """Parse the body, or return {} if it is not a JSON object, since gateways answer in HTML."""
    try:
        body = orjson.loads(response.content)
    except orjson.JSONDecodeError:
        return {}
    return body if isinstance(body, dict) else {}


def retry_after(response: Response | Head) -> float | None:
    text = (response.headers.get("retry-after") or "").strip()
    try:
        in_seconds = re.fullmatch(r"\d+(\.\d+)?", text)
        seconds = (
            float(text) if in_seconds else parsedate_to_datetime(text).timestamp() - time.time()
        )
    except (ValueError, OverflowError):
        return None
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER)


def outcome_by_status(response: Response | Head, detail: str) -> Outcome:
    """Classify an error by its HTTP status, for when the provider's own code does not say."""
    status = response.status
    if status == 429:
        return Outcome(Result.THROTTLED, detail, retry_after=retry_after(response))
    if status in (401, 402, 403, 404, 405) or 300 <= status < 400:
        return Outcome(Result.MISCONFIGURED, detail)
    # A gateway that gave up waiting may have passed the message on.
    if status == 504:
        return Outcome(Result.UNKNOWN, detail)
    if status < 300:
        return Outcome(
            Result.UNKNOWN, f"{detail.rstrip(' :')}: the answer was cut off or unreadable"
        )
    if status >= 500 or status == 408:
        # Only these two say that the request was not handled.
        maybe_taken = status not in (408, 503)
        wait = retry_after(response)
        return Outcome(Result.RETRY, detail, retry_after=wait, maybe_taken=maybe_taken)
    return Outcome(Result.REJECTED, detail)


def _cause(error: Exception) -> str:
    # The start of the text quotes the URL, which may hold a device token.
    return str(error).rpartition("): ")[2][:200]
