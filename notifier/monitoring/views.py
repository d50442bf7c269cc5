from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from notifier.api.endpoint import Endpoint
from notifier.monitoring import metrics


@extend_schema(exclude=True)
class MetricsView(Endpoint):
    def check_permissions(self, request: Request) -> None:
        """Accept any valid key, so that Prometheus can have one that may do nothing else."""

    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(
            metrics.render(), content_type="text/plain; version=0.0.4; charset=utf-8"
        )
