"""Sets the admin site up with a limit on logins and the URL of the live preview."""

from django.contrib import admin
from django.urls import URLPattern, path

from notifier.admin import live_preview
from notifier.admin.logins import LoginForm


def _extra_urls() -> list[URLPattern]:
    return [path("preview/", admin.site.admin_view(live_preview.view), name="preview")]


admin.site.extra_urls = _extra_urls  # type: ignore[attr-defined]
admin.site.password_change_template = "admin/own_password.html"
admin.site.login_form = LoginForm
