"""The page behind an unsubscribe link. The link's signature stands in for a login."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import BadRequest, SuspiciousOperation
from django.db import InterfaceError, OperationalError, transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.http.multipartparser import MultiPartParserError
from django.template.loader import render_to_string
from django.utils import translation
from django.utils.translation import to_language
from django.utils.translation.trans_real import parse_accept_lang_header
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from notifier import channels
from notifier.codes import Channel
from notifier.errors import NotFound
from notifier.models import NotificationType, Preference
from notifier.people import unsubscribe_links
from notifier.templating import locales
from notifier.unsubscribing import choices
from notifier.validation import values

_PAGE = "Unsubscribe page"
_ONE_CLICK = "One-click unsubscribe"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'",
    # The address is the credential.
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex",
}

CATALOGUES = Path(__file__).parents[1] / "locale"


@csrf_exempt
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def page(request: HttpRequest, token: str) -> HttpResponse:
    """Serve the page.

    Only a POST changes anything, as scanners follow links. RFC 8058 bars a redirect.
    """
    subscription = unsubscribe_links.read(token)
    if subscription is None:
        return _respond(request, {"view": "broken"}, status=404)
    try:
        return _answer(request, subscription)
    except (OperationalError, InterfaceError):
        return _respond(request, {"view": "unavailable"}, status=503)


def _answer(request: HttpRequest, subscription: unsubscribe_links.Subscription) -> HttpResponse:
    visitor, channel = choices.Visitor.from_link(subscription), subscription.channel
    type = NotificationType.objects.filter(pk=subscription.type_id, mandatory=False).first()
    try:
        done = _act(_form(request), visitor, type, channel) if request.method == "POST" else ""
    except NotFound:
        # They have been erased this moment, and their mailbox remains.
        return _answer(request, subscription)
    recipient, subscribed = visitor.recipient, type and visitor.gets(type, channel)
    if not (recipient or subscribed):
        return _respond(request, {"view": "erased"})
    own_locale = recipient.locale if recipient else ""
    locale = next(iter(_wanted_locales(request, own_locale)), "")
    return _respond(
        request,
        {
            "view": "choices",
            "done": done,
            "title": type and choices.title(type, locale),
            "channel": channels.spec_for(channel).public_name,
            "subscribed": subscribed,
            "switches": recipient and choices.switches(recipient, channel, locale),
        },
        locale=own_locale,
    )


def _form(request: HttpRequest) -> QueryDict:
    # However a mail provider garbles its one click, the person has asked to be left alone.
    with suppress(BadRequest, MultiPartParserError, SuspiciousOperation):
        return request.POST
    return QueryDict()


@transaction.atomic
def _act(
    form: QueryDict, visitor: choices.Visitor, type: NotificationType | None, channel: Channel
) -> str:
    action = form.get("action")
    # Every button of the page sends its boxes. They go first, so that the button has the last word.
    if action:
        were_on, are_on = form.get("were_on", "").split(), form.getlist("on")
        visitor.save(were_on=were_on, are_on=are_on, source=_PAGE)
    if action == "save":
        return "saved"
    if action == "all":
        visitor.choose(Preference.EVERY_TYPE, channel, False, _PAGE)
        return "all"
    if type:
        visitor.choose(type.key, channel, False, _PAGE if action else _ONE_CLICK)
    return ""


def _respond(
    request: HttpRequest, context: dict[str, Any], status: int = 200, locale: str = ""
) -> HttpResponse:
    with translation.override(_page_locale(_wanted_locales(request, locale))):
        html = render_to_string("unsubscribe.html", context)
    return HttpResponse(html, status=status, headers=_HEADERS)


def _wanted_locales(request: HttpRequest, own: str) -> list[str]:
    """Return the wanted locales: the person's own if they have one, and then their browser's."""
    tags = [own] if own else []
    for tag, _ in parse_accept_lang_header(request.headers.get("Accept-Language", "")):
        with suppress(ValueError):
            tags.append(values.locale(tag))
    return tags


def _page_locale(tags: list[str]) -> str:
    found = (locales.nearest(tag, _translated()) for tag in tags)
    return next(filter(None, found), locales.DEFAULT_LOCALE)


@cache
def _translated() -> tuple[str, ...]:
    # Django itself speaks a hundred languages, but has none of this page's text in them.
    folders = [CATALOGUES, *map(Path, settings.LOCALE_PATHS)]
    files = (file for folder in folders for file in folder.glob("*/LC_MESSAGES/django.mo"))
    return locales.DEFAULT_LOCALE, *(values.locale(to_language(file.parts[-3])) for file in files)
