"""Verifies and reads tracking webhooks with Anymail's own views, which are not routed to."""

import re
import warnings
from io import BytesIO
from typing import Any
from urllib.parse import urlsplit

from anymail.exceptions import AnymailInsecureWebhookWarning, AnymailWebhookValidationFailure
from anymail.signals import AnymailTrackingEvent
from django.core.handlers.wsgi import WSGIRequest
from django.utils.module_loading import import_string

from notifier.providers.anymail_esps import ESPS, Esp, field
from notifier.providers.base import ForgedWebhook, Receipt, Report, UnreadableWebhook, Webhook

# The key of a mail's metadata that names its attempt.
REFERENCE = "notifier"

_REPORTS = {
    "queued": Report.TAKEN,
    "sent": Report.TAKEN,
    "deferred": Report.TAKEN,
    "delivered": Report.DELIVERED,
    "bounced": Report.UNDELIVERED,
    "rejected": Report.UNDELIVERED,
    "failed": Report.UNDELIVERED,
    "complained": Report.COMPLAINT,
    "unsubscribed": Report.UNSUBSCRIBED,
    "subscribed": Report.RESUBSCRIBED,
}
# Events that Anymail does not know: Brevo's, Mandrill's, then Resend's.
_OTHER_REPORTS = {
    "unsubscribed": Report.UNSUBSCRIBED,
    "delivered": Report.DELIVERED,
    "email.failed": Report.UNDELIVERED,
    "email.suppressed": Report.UNDELIVERED,
}
# Providers call a bounce hard even when the server's code names a full mailbox or its policy.
_MAILBOX_EXISTS = re.compile(r"(?<![\d.])(4\.\d|5\.[237])\.\d{1,3}\b(?!\.\d)")


def reader(esp: str, settings: dict[str, Any], secret: str) -> Any:
    """Return Anymail's view for a provider, or None if nothing would keep forgeries out."""
    signs = bool(settings.get(ESPS[esp].signing_key))
    views = {url.name: url.callback for url in import_string("anymail.urls.urlpatterns")}
    route = views.get(f"{esp}_tracking_webhook")
    if route is None or not (secret or signs):
        return None
    with warnings.catch_warnings(action="ignore", category=AnymailInsecureWebhookWarning):
        return route.view_class(webhook_secret=secret, **settings)


def read(view: Any, esp: Esp, webhook: Webhook) -> list[Receipt]:
    if view is None:
        raise ForgedWebhook
    # Unisender Go tries a URL with a bare GET before it accepts it.
    if webhook.method == "GET" and hasattr(view, "get"):
        return []
    request = _as_request(webhook)
    try:
        view.run_validators(request)
    except Exception:
        # A validator that trips over a strange body has not verified it either.
        raise ForgedWebhook from None
    try:
        events = view.parse_events(request)
    except AnymailWebhookValidationFailure:
        raise ForgedWebhook from None
    except Exception as error:
        raise UnreadableWebhook(type(error).__name__) from error
    return [_receipt(event, report) for event in events if (report := _report(event, esp))]


def _report(event: AnymailTrackingEvent, esp: Esp) -> Report | None:
    report = _REPORTS.get(event.event_type) or _OTHER_REPORTS.get(_own_name(event))
    if report == Report.RESUBSCRIBED and not esp.is_resubscribe(event):
        return None
    gone = report == Report.UNDELIVERED and esp.is_hard_bounce(event)
    if gone and not _MAILBOX_EXISTS.search(str(event.mta_response or "")):
        return Report.DEAD_ADDRESS
    return report


def _own_name(event: AnymailTrackingEvent) -> str:
    return str(field(event, "event") or field(event, "type"))


def _receipt(event: AnymailTrackingEvent, report: Report) -> Receipt:
    name = event.event_type if event.event_type in _REPORTS else _own_name(event)
    if event.timestamp and report in (Report.UNSUBSCRIBED, Report.RESUBSCRIBED):
        # Without its time, a second unsubscribe from one mail would be taken for a repeat.
        name += f" at {event.timestamp.isoformat(timespec='seconds')}"
    return Receipt(
        report,
        f"{name} {event.mta_response or event.description or ''}".strip(),
        reference=str((event.metadata or {}).get(REFERENCE, "")),
        message_id=str(event.message_id or ""),
        address=str(event.recipient or ""),
        at=event.timestamp,
    )


def _as_request(webhook: Webhook) -> WSGIRequest:
    url = urlsplit(webhook.url)
    headers = {f"HTTP_{n.upper().replace('-', '_')}": value for n, value in webhook.headers.items()}
    request = WSGIRequest(
        headers
        | {
            "REQUEST_METHOD": webhook.method,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "HTTP_HOST": url.netloc,
            "CONTENT_TYPE": headers.get("HTTP_CONTENT_TYPE", ""),
            "CONTENT_LENGTH": str(len(webhook.body)),
            "wsgi.url_scheme": url.scheme,
            "wsgi.input": BytesIO(webhook.body),
        }
    )
    # Django would hold the body to its own limit, which a batch of events can pass.
    request._body = webhook.body
    return request
