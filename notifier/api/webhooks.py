"""Takes providers' receipts, and the texts that people send back."""

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from notifier import accounts
from notifier.api import bodies, problems
from notifier.errors import TooLarge
from notifier.providers.base import BaseProvider, ForgedWebhook, UnreadableWebhook, Webhook
from notifier.sending import receipts


@csrf_exempt
@require_http_methods(["GET", "HEAD", "POST"])
def webhook(request: HttpRequest, name: str) -> HttpResponse:
    try:
        return _answer(request, name)
    except (OperationalError, InterfaceError):
        return _problem(503, "unavailable", "The database is away.")


def _answer(request: HttpRequest, name: str) -> HttpResponse:
    account = accounts.named(name)
    if account is None:
        return _problem(404, "not_found", "No account has this name.")
    provider = account.settings.provider
    content_type, body = provider.acknowledgement
    # Some providers try a URL with HEAD before they accept it.
    if request.method != "HEAD":
        try:
            sent = _as_sent(request, provider)
            receipts.take(account, provider.read_webhook(sent))
            content_type, body = provider.acknowledge(sent)
        except TooLarge as error:
            return problems.respond(problems.describe(error))
        except ForgedWebhook:
            return _refusal(request, provider)
        except UnreadableWebhook as error:
            return _problem(400, "malformed", f"This is not a tracking event: {error}.")
    return HttpResponse(body, content_type=content_type)


def _as_sent(request: HttpRequest, provider: BaseProvider) -> Webhook:
    # Behind a proxy the request's own host and scheme are not the ones that the provider signed.
    query = request.META.get("QUERY_STRING", "")
    url = f"{settings.NOTIFIER_PUBLIC_URL}{request.path_info}{'?' if query else ''}{query}"
    body = b"".join(bodies.pieces(request, provider.max_webhook_bytes))
    return Webhook(request.method or "", url, request.headers, body)


def _refusal(request: HttpRequest, provider: BaseProvider) -> HttpResponse:
    detail = "The signature is missing or wrong. Is NOTIFIER_PUBLIC_URL the address called?"
    if not provider.challenge or "Authorization" in request.headers:
        return _problem(403, "bad_signature", detail)
    response = _problem(401, "bad_signature", detail)
    response["WWW-Authenticate"] = provider.challenge
    return response


def _problem(status: int, code: str, detail: str) -> HttpResponse:
    return problems.respond(problems.document(status, code, detail))
