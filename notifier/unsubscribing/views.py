"""The page behind an unsubscribe link. The link's signature stands in for a login."""

from contextlib import suppress
from typing import Any

from django.core.exceptions import BadRequest, SuspiciousOperation
from django.db import InterfaceError, OperationalError, transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.http.multipartparser import MultiPartParserError
from django.template.loader import render_to_string
from django.utils import translation
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from notifier import channels
from notifier.codes import Channel
from notifier.errors import NotFound
from notifier.models import NotificationType, Recipient
from notifier.models.consent import EVERY_TYPE
from notifier.people import preferences, unsubscribe_links
from notifier.people.choices import Choice
from notifier.unsubscribing import languages, switches
from notifier.unsubscribing.visitors import Visitor

_PAGE = "Unsubscribe page"
_ONE_CLICK = "One-click unsubscribe"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'",
    # The address is the credential.
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex",
}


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
    visitor, channel = Visitor.from_link(subscription), subscription.channel
    recipient = visitor.recipient
    if not (recipient or visitor.digest):
        return _respond(request, {"view": "erased"})
    type = NotificationType.objects.filter(pk=subscription.type_id, mandatory=False).first()
    # Whoever unsubscribes from one offer does not expect another of a different type.
    subject = switches.as_type(type.category) if type and type.category else type
    try:
        done = _act(_form(request), visitor, subject, channel) if request.method == "POST" else ""
    except NotFound:
        # They have been erased this moment, and their mailbox remains.
        return _answer(request, subscription)
    own_locale = recipient.locale if recipient else ""
    wanted = languages.wanted_locales(request, own_locale)
    locale = next(iter(wanted), "")
    with translation.override(languages.page_locale(wanted)):
        context = {
            "view": "choices",
            "done": done,
            "title": subject and switches.title(subject, locale),
            "channel": channels.spec_for(channel).public_name,
            "subscribed": any(visitor.gets(each, channel) for each in (type, subject) if each),
            "groups": recipient and switches.groups(recipient, locale),
        }
    return _respond(request, context, locale=own_locale)


def _form(request: HttpRequest) -> QueryDict:
    # However a mail provider garbles its one click, the person has asked to be left alone.
    with suppress(BadRequest, MultiPartParserError, SuspiciousOperation):
        return request.POST
    return QueryDict()


@transaction.atomic
def _act(
    form: QueryDict, visitor: Visitor, subject: NotificationType | None, channel: Channel
) -> str:
    action = form.get("action")
    # Every button of the page sends its boxes. They go first, so that the button has the last word.
    if action and visitor.recipient:
        _save_boxes(form, visitor.recipient)
    if action == "save":
        return "saved"
    if action == "all":
        visitor.switch_off(EVERY_TYPE, channel, _PAGE)
        return "all"
    if subject:
        visitor.switch_off(subject.key, channel, _PAGE if action else _ONE_CLICK)
    return ""


def _save_boxes(form: QueryDict, recipient: Recipient) -> None:
    """Change only what the person changed, so that a stale page undoes no other choice.

    A box's name says how it was shown. After Back, a browser ticks again the boxes of the names
    that it remembers, and so cannot tick one that has been switched off meanwhile.
    """
    shown_on = form.get("shown_on", "").split()
    for switch in switches.of_person(recipient):
        is_ticked = f"start:{switch.id}" in form
        is_unticked = switch.id in shown_on and f"keep:{switch.id}" not in form
        if is_ticked or is_unticked:
            choice = Choice(switch.name, switch.channel, not is_unticked)
            preferences.choose(recipient, choice, source=_PAGE)


def _respond(
    request: HttpRequest, context: dict[str, Any], status: int = 200, locale: str = ""
) -> HttpResponse:
    with translation.override(languages.page_locale(languages.wanted_locales(request, locale))):
        html = render_to_string("unsubscribe.html", context)
    return HttpResponse(html, status=status, headers=_HEADERS)
