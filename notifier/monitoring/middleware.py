"""Lets probes and Prometheus in by any host name, since they ask a pod by its own address."""

from django.http import HttpRequest, HttpResponsePermanentRedirect
from django.middleware import common

from notifier.monitoring.urls import urlpatterns

# None of these builds a link from the host, which is what Django's check guards.
_FOR_ANY_HOST = {f"/{route.pattern}" for route in urlpatterns}


class CommonMiddleware(common.CommonMiddleware):
    def process_request(self, request: HttpRequest) -> HttpResponsePermanentRedirect | None:
        return None if request.path_info in _FOR_ANY_HOST else super().process_request(request)
