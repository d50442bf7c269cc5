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

from notifier.providers.base import ForgedWebhook, Receipt, Report, UnreadableWebhook, Webhook

# The key of a mail's metadata that names its attempt.
REFERENCE = "notifier"

_SIGNING_KEYS = {"webhook_signing_key", "signing_secret", "webhook_key", "tracking_secret"}
_REPORTS = {
    "queued": Report.TAKEN,
    "sent": Report.TAKEN,
    "deferred": Report.TAKEN,
    "delivered": Report.DELIVERED,
    "bounced": Report.UNDELIVERED,
    "rejected": Report.UNDELIVERED,
    "failed": Report.UNDELIVERED,
    "complained": Report.COMPLAINT,
    "unsubscribed": Report.COMPLAINT,
}
# Anymail calls a full mailbox or a refusal by policy "bounced" too.
_SOFT_BOUNCE = re.compile(
    r"soft.?bounce|'(transient|undetermined)'|\b(4\.\d|5\.[237])\.\d{1,3}\b(?!\.\d)", re.IGNORECASE
)


def reader(esp: str, settings: dict[str, Any], secret: str) -> Any:
    """Anymail's view for a provider, or None if nothing would keep forgeries out."""
    signs = not _SIGNING_KEYS.isdisjoint(settings)
    views = {url.name: url.callback for url in import_string("anymail.urls.urlpatterns")}
    route = views.get(f"{esp}_tracking_webhook")
    if route is None or not (secret or signs):
        return None
    with warnings.catch_warnings(action="ignore", category=AnymailInsecureWebhookWarning):
        view = route.view_class(webhook_secret=secret, **settings)
    return view if secret or not view.warn_if_no_basic_auth else None


def read(view: Any, webhook: Webhook) -> list[Receipt]:
    if view is None:
        raise ForgedWebhook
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
    return [_receipt(event) for event in events if event.event_type in _REPORTS]


def _receipt(event: AnymailTrackingEvent) -> Receipt:
    report = _REPORTS[event.event_type]
    gone = event.event_type == "bounced" and event.reject_reason in ("bounced", "invalid")
    if gone and not _SOFT_BOUNCE.search(str(event.esp_event)):
        report = Report.DEAD_ADDRESS
    return Receipt(
        report,
        " ".join(filter(None, [event.event_type, str(event.mta_response or "")])),
        reference=str((event.metadata or {}).get(REFERENCE, "")),
        message_id=str(event.message_id or ""),
        address=str(event.recipient or ""),
    )


def _as_request(webhook: Webhook) -> WSGIRequest:
    url = urlsplit(webhook.url)
    headers = {f"HTTP_{n.upper().replace('-', '_')}": value for n, value in webhook.headers.items()}
    return WSGIRequest(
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
