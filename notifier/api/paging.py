"""Lists are arrays, newest first, with a `Link` header that leads to the next page."""

from typing import Any
from urllib.parse import quote

from django.conf import settings
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response


class PageQuery(serializers.Serializer):
    limit = serializers.IntegerField(min_value=1, max_value=1000, default=100)
    before = serializers.IntegerField(
        min_value=0,
        max_value=2**63 - 1,
        default=None,
        help_text="Follow `Link` rather than set it.",
    )


def page(request: Request, items: list[Any], *, next_before: int | None) -> Response:
    response = Response(items)
    if next_before is not None:
        query = request.query_params.copy()
        query["before"] = str(next_before)
        # The path still has its `%2F` and `%25`, which must not be encoded twice.
        path = quote(request.path, safe="/%")
        response["Link"] = f'<{settings.NOTIFIER_PUBLIC_URL}{path}?{query.urlencode()}>; rel="next"'
    return response
