"""Reads the spans that a `Receiver` was sent over OTLP/HTTP."""

from typing import NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class Span(NamedTuple):
    name: str
    # The trace's id and the parent's, as a traceparent has them.
    parent: str
    service: str
    attributes: dict
    is_error: bool
    started_ns: int
    ended_ns: int

    def pick(self, *names):
        return tuple(self.attributes.get(f"notifier.{name}") for name in names)


def spans_in(receiver):
    """Returns them in the order in which they started."""
    spans = [
        Span(
            span.name,
            f"{span.trace_id.hex()}-{span.parent_span_id.hex()}",
            _attributes(process.resource)["service.name"],
            _attributes(span),
            span.status.code == span.status.STATUS_CODE_ERROR,
            span.start_time_unix_nano,
            span.end_time_unix_nano,
        )
        for call in receiver.calls
        for process in ExportTraceServiceRequest.FromString(call.body).resource_spans
        for scope in process.scope_spans
        for span in scope.spans
    ]
    return sorted(spans, key=lambda span: span.started_ns)


def _attributes(message):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in message.attributes}
