"""The login page, and the way from it to the identity provider and back."""

import logging
from datetime import timedelta

from django.conf import settings
from django.contrib import admin, auth, messages
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache

from notifier.sign_on import backend, members, provider
from notifier.sign_on.errors import SignOnFailed

logger = logging.getLogger(__name__)


def login(request: HttpRequest) -> HttpResponse:
    if request.method == "POST" and not settings.NOTIFIER_PASSWORD_LOGIN:
        return _refuse(request, "Passwords are turned off. Use single sign-on.", _next(request))
    offered = {
        "offers_sign_on": bool(settings.NOTIFIER_OIDC),
        "offers_passwords": settings.NOTIFIER_PASSWORD_LOGIN,
    }
    return admin.site.login(request, offered)


@never_cache
def begin(request: HttpRequest) -> HttpResponse:
    if not settings.NOTIFIER_OIDC:
        raise Http404
    destination = _next(request)
    if request.method != "POST":
        return redirect_to_login(destination)
    # On the host that the browser is using, since only that one has its session's cookie.
    callback_url = request.build_absolute_uri(reverse("sign_on_callback"))
    try:
        return HttpResponseRedirect(provider.begin(request, callback_url, destination))
    except SignOnFailed as failure:
        return _refuse(request, str(failure), destination)


@never_cache
def callback(request: HttpRequest) -> HttpResponse:
    if not settings.NOTIFIER_OIDC:
        raise Http404
    destination = provider.destination(request)
    if destination is None:
        front_page = reverse("admin:index")
        if admin.site.has_permission(request):
            return HttpResponseRedirect(front_page)
        why = "That login is over, or began in another browser. Log in again."
        # Not quoted: without the state, anyone could have written it into a link.
        if "error" in request.GET:
            why = "The identity provider refused the login, or it was cancelled there."
        return _refuse(request, why, front_page)
    try:
        user = members.admit(provider.finish(request))
    except SignOnFailed as failure:
        return _refuse(request, str(failure), destination)
    auth.login(request, user, backend.PATH)
    # A fixed end, which use does not put off: only a new login asks the provider again.
    request.session.set_expiry(timedelta(minutes=settings.NOTIFIER_OIDC.session_minutes))
    return HttpResponseRedirect(destination)


def _next(request: HttpRequest) -> str:
    wanted = request.POST.get("next") or request.GET.get("next", "")
    is_ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if is_ours else reverse("admin:index")


def _refuse(request: HttpRequest, why: str, destination: str) -> HttpResponse:
    """Send the user back to the login page with the reason, where a reload repeats nothing."""
    logger.warning("A login failed: %s", why)
    messages.error(request, why)
    return redirect_to_login(destination)


urlpatterns = [
    path("login/", login),
    path("sso/", begin, name="sign_on"),
    path("sso/callback/", callback, name="sign_on_callback"),
]
