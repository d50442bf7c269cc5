"""Reads the W3C `traceparent`, which names a caller's trace and its span in that trace."""

from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_W3C = TraceContextTextMapPropagator()


def clean(header: str | None) -> str | None:
    """Return a header in the form that is stored, or None if it is missing or invalid."""
    if not header:
        return None
    # A later version may add fields of any length, and writing it anew leaves those out.
    carrier: dict[str, str] = {}
    _W3C.inject(carrier, context(header))
    return carrier.get("traceparent")


def context(traceparent: str) -> Context:
    return _W3C.extract({"traceparent": traceparent})


def log_fields(traceparent: str | None) -> dict[str, str]:
    """Return what a log line says of a stored traceparent."""
    return {"traceId": traceparent.split("-")[1]} if traceparent else {}
