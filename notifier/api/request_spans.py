"""The span of a request that may start a message."""

from collections.abc import Sequence
from typing import Any, Self

from drf_spectacular.utils import OpenApiParameter
from opentelemetry.trace import SpanKind
from rest_framework.exceptions import APIException, ValidationError

from notifier.api import problems
from notifier.api.endpoint import Endpoint
from notifier.errors import Refusal
from notifier.tracing import spans, traceparents

TRACEPARENT = OpenApiParameter(
    "traceparent",
    location=OpenApiParameter.HEADER,
    description="Your W3C trace context, for logs and spans. An invalid one is ignored.",
)


class RequestSpan:
    """Covers a POST from its arrival to its outcome, if it came with a valid `traceparent`.

    It is made once the key has been checked, so strangers cannot fill the collector.
    """

    def __init__(self, view: Endpoint, route: str) -> None:
        self.traceparent = traceparents.clean(view.request.META.get("HTTP_TRACEPARENT"))
        self._route = route
        self._arrived_at = view.arrived_at
        self._attributes: dict[str, str | int] = {"caller": view.key.caller.name}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _class: object, error: BaseException | None, _traceback: object) -> None:
        self.end(error)

    def note(self, **attributes: str | int) -> None:
        """Add attributes. Take none from a refused request, whose fields may hold any text."""
        self._attributes |= attributes

    def note_batch(self, results: Sequence[dict[str, Any]]) -> None:
        self.note(items=len(results), refused_items=sum("error" in result for result in results))

    def end(self, error: BaseException | None = None) -> None:
        if not (self.traceparent and spans.are_on()):
            return
        error_type = None
        if error is None:
            self.note(outcome="accepted")
        elif isinstance(error, Refusal | ValidationError):
            self.note(outcome="refused", reason=problems.describe(error)["code"])
        elif isinstance(error, APIException):
            self.note(outcome="refused", reason=error.default_code)
        else:
            self.note(outcome="failed")
            error_type = type(error).__name__
        attributes = {f"notifier.{name}": value for name, value in self._attributes.items()}
        spans.record(
            f"POST {self._route}",
            SpanKind.SERVER,
            self.traceparent,
            int(self._arrived_at.timestamp() * 1e9),
            {"http.request.method": "POST", "http.route": self._route, **attributes},
            error_type,
        )
