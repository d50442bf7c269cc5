"""Sets up OpenTelemetry's SDK. Only this module imports it, since it is an optional extra."""

from django.conf import settings
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


class Exporter:
    """Posts its tracer's spans from a thread, and drops the oldest if the collector lags."""

    def __init__(self) -> None:
        defaults = {"service.name": "notifier", "service.version": settings.VERSION}
        # Attributes that are given in code would otherwise beat the operator's variables.
        resource = Resource.create(defaults).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self.tracer = self._provider.get_tracer("notifier", settings.VERSION)

    def shutdown(self) -> None:
        self._provider.shutdown()
