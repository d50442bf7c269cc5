from django.urls import path

from notifier.monitoring import health, views

urlpatterns = [
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("metrics", views.MetricsView.as_view()),
]
