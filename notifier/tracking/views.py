"""The redirect behind a tracked link."""

from django.http import HttpRequest, HttpResponse, HttpResponseNotFound
from django.utils.encoding import iri_to_uri
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from notifier.tracking import clicks, links

_HEADERS = {"Referrer-Policy": "no-referrer", "X-Robots-Tag": "noindex"}


@csrf_exempt
@never_cache
@require_safe
def click(request: HttpRequest, token: str) -> HttpResponse:
    link = links.read(token)
    if link is None:
        return HttpResponseNotFound(
            "This link is not complete, or no longer works.",
            content_type="text/plain; charset=utf-8",
            headers=_HEADERS,
        )
    # HEAD comes from mail scanners, and a prefetch from a browser that guesses ahead.
    if request.method == "GET" and "prefetch" not in request.headers.get("Sec-Purpose", ""):
        clicks.note(link)
    return HttpResponse(status=302, headers=_HEADERS | {"Location": iri_to_uri(link.destination)})
