from django.urls import path

from notifier.monitoring import health

urlpatterns = [path("healthz", health.healthz), path("readyz", health.readyz)]
