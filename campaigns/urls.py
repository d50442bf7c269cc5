from django.urls import URLPattern, include, path

urlpatterns: list[URLPattern] = [path("", include("campaigns.lists.urls"))]  # type: ignore[list-item]
