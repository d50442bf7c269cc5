from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerView

urlpatterns = [
    path("", include("notifier.urls")),
    path("", include("matches.urls")),
    path("", include("campaigns.urls")),
    path("admin/", include("notifier.admin.sign_on")),
    path("admin/", admin.site.urls),
    path("openapi.json", SpectacularJSONAPIView.as_view(), name="schema"),
    path("docs", SpectacularSwaggerView.as_view(url_name="schema")),
    path("", RedirectView.as_view(url="/admin/")),
]

handler400 = "notifier.api.problems.bad_request"
handler404 = "notifier.api.problems.not_found"
handler500 = "notifier.api.problems.server_error"
