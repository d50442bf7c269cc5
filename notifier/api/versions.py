"""ETags, with which a `PUT` makes sure that it overwrites only what its caller has seen."""

from hashlib import sha256
from typing import Any

import orjson
from django.utils.http import parse_etags
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.errors import Stale

IF_MATCH = OpenApiParameter(
    "If-Match",
    location=OpenApiParameter.HEADER,
    description="The `ETag` that you last read. If it has changed, the answer is 412.",
)


def answer(document: dict[str, Any]) -> Response:
    return Response(document, headers={"ETag": _etag(document)})


def check(request: Request, document: dict[str, Any] | None) -> None:
    """Refuse the request if its `If-Match` is out of date.

    Call it with the stored object locked.
    """
    if (header := request.headers.get("If-Match")) is None:
        return
    # A proxy that compresses an answer marks its tag as weak.
    seen = {tag.removeprefix("W/") for tag in parse_etags(header)}
    if document is None or not seen & {"*", _etag(document)}:
        raise Stale("stale", "It has changed since that ETag. Read it again, and redo your change.")


def _etag(document: dict[str, Any]) -> str:
    # A pause is not part of what a `PUT` replaces.
    content = orjson.dumps(document | {"paused": None}, option=orjson.OPT_SORT_KEYS)
    return f'"{sha256(content).hexdigest()[:20]}"'
