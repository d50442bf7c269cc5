"""Records spans in callers' traces, if the `OTEL_*` variables name a collector.

A span is recorded whole, once its work has ended. It never becomes the current span, and its
tracer is not the global one, so no library can add to it or pass its trace on to a provider.
"""

import logging
import os
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

from opentelemetry.trace import SpanKind, StatusCode

from notifier.tracing import traceparents

if TYPE_CHECKING:
    from notifier.tracing.otlp import Exporter

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 2

_exporter: "Exporter | None" = None


def start() -> None:
    """Start this process's exporter. It has a thread, so call this after forking.

    The variables are often set for a whole cluster, so a fault in them stops only the spans.
    """
    global _exporter
    if not _is_wanted():
        return
    if _otlp_option("PROTOCOL") not in ("", "http/protobuf"):
        logger.warning("No spans are exported: the OTLP protocol must be http/protobuf")
        return
    try:
        from notifier.tracing.otlp import Exporter

        _exporter = Exporter()
    except ImportError:
        logger.warning("No spans are exported: install Notifier with its `tracing` extra")
    except Exception:
        logger.exception("No spans are exported: an OTEL_* variable cannot be used")


def stop() -> None:
    """Export the spans that are left, unless that takes over `FLUSH_SECONDS`."""
    global _exporter
    exporter, _exporter = _exporter, None
    if exporter:
        # The SDK takes no timeout here, and would wait 30 s for a collector that hangs.
        flushing = threading.Thread(target=exporter.shutdown, name="span-flusher", daemon=True)
        flushing.start()
        flushing.join(FLUSH_SECONDS)


def are_on() -> bool:
    return _exporter is not None


def record(
    name: str,
    kind: SpanKind,
    traceparent: str,
    started_ns: int,
    attributes: Mapping[str, str | int],
    error_type: str | None = None,
) -> None:
    """Record a span that ends now, as a child of the caller's. It neither waits nor raises."""
    if not (exporter := _exporter):
        return
    try:
        parent = traceparents.context(traceparent)
        span = exporter.tracer.start_span(name, parent, kind, attributes, start_time=started_ns)
        if error_type:
            span.set_attribute("error.type", error_type)
            span.set_status(StatusCode.ERROR)
        span.end()
    except Exception as error:
        logger.warning("Could not record a span: %s", error)


def _is_wanted() -> bool:
    return (
        bool(_otlp_option("ENDPOINT"))
        and "otlp" in (_variable("OTEL_TRACES_EXPORTER") or "otlp")
        and _variable("OTEL_SDK_DISABLED") != "true"
    )


def _otlp_option(name: str) -> str:
    return _variable(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or _variable(f"OTEL_EXPORTER_OTLP_{name}")


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()
