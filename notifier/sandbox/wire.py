"""HTTP requests and responses, as the stand-ins see them."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import orjson


class Request(NamedTuple):
    method: str
    path: str
    query: str
    # Names are in lower case.
    headers: Mapping[str, str]
    body: bytes
    http2: bool

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode(errors="replace"), keep_blank_values=True))

    @property
    def json(self) -> Any:
        try:
            return orjson.loads(self.body)
        except orjson.JSONDecodeError:
            return None


class Response(NamedTuple):
    status: int
    body: bytes
    headers: list[tuple[str, str]]


def json_response(status: int, document: Any, headers: Mapping[str, str] | None = None) -> Response:
    return Response(
        status,
        orjson.dumps(document),
        [("content-type", "application/json"), *(headers or {}).items()],
    )


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


def error_page(status: int) -> Response:
    """Return an error as a gateway in front of the provider would."""
    page = f"<h1>{HTTPStatus(status).phrase}</h1>"
    return Response(status, page.encode(), [("content-type", "text/html")])


# The server cuts the connection when a body falls short of its stated length.
BROKEN = Response(200, b"", [("content-length", "100")])
