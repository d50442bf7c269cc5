"""Takes providers' receipts, and the texts that people send back."""

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from notifier import accounts, receipts
from notifier.api import problems
from notifier.providers.base import ForgedWebhook, Webhook


@csrf_exempt
@require_http_methods(["GET", "POST"])
def webhook(request: HttpRequest, name: str) -> HttpResponse:
    # Behind a proxy the request's own host and scheme are not the ones that the provider signed.
    query = request.META.get("QUERY_STRING", "")
    url = f"{settings.NOTIFIER_PUBLIC_URL}{request.path_info}{'?' if query else ''}{query}"
    try:
        account = accounts.named(name)
        if account is None:
            return problems.respond(
                problems.document(404, "not_found", "No account has this name.")
            )
        provider = account.settings.provider
        given = Webhook(request.method or "", url, request.headers, request.body)
        receipts.take(account, provider.read_webhook(given))
    except ForgedWebhook:
        detail = "The signature is missing or wrong. Is NOTIFIER_PUBLIC_URL the address called?"
        return problems.respond(problems.document(403, "bad_signature", detail))
    except (OperationalError, InterfaceError):
        return problems.respond(problems.document(503, "unavailable", "The database is away."))
    content_type, body = provider.acknowledgement
    return HttpResponse(body, content_type=content_type)
