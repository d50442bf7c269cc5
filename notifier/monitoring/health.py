"""Probes for load balancers."""

from django.db import Error, connection
from django.http import HttpRequest, JsonResponse
from redis import RedisError

from notifier.runtime import redis_client


def healthz(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"alive": True})


def readyz(request: HttpRequest) -> JsonResponse:
    """Intake needs only PostgreSQL, so a site without Redis is still ready."""
    services = {"database": True, "redis": True}
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT FROM notifier_pending LIMIT 0")
    except Error:
        services["database"] = False
    try:
        redis_client.client().ping()
    except RedisError:
        services["redis"] = False
    ready = services["database"]
    return JsonResponse({"ready": ready, **services}, status=200 if ready else 503)
