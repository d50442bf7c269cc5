"""The differences between email providers that django-anymail does not even out."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from anymail.signals import AnymailTrackingEvent

from notifier.providers.base import Outcome


@dataclass(frozen=True, kw_only=True)
class Esp:
    # Whether a bounce says that the mailbox is gone, by the provider's own field. Anymail's
    # `reject_reason` is "bounced" for a full mailbox too, and for some providers never.
    is_hard_bounce: Callable[[AnymailTrackingEvent], bool] = lambda event: False
    # Whether a "subscribed" event undoes an unsubscribe. Brevo's means that a contact was put on a
    # list, and SparkPost's is a kind of automatic reply.
    is_resubscribe: Callable[[AnymailTrackingEvent], bool] = lambda event: False
    # The setting with which it signs webhooks, and whether they can be read without that.
    signing_key: str = ""
    always_signs: bool = False
    # Those that assign their own id may refuse a mail that brings one.
    takes_message_id: bool = False
    takes_list_headers: bool = True
    needs_html: bool = False
    # Its own fields for a mail, given whether that is bulk. Some would read our text as a
    # template again, and so garble a person's own words.
    own_fields: Callable[[bool], dict[str, Any]] = lambda is_bulk: {}
    # Corrects the outcome of a bulk mail, where the provider keeps those apart from the rest.
    bulk_outcome: Callable[[Outcome], Outcome] = lambda outcome: outcome


def field(event: AnymailTrackingEvent, *path: str) -> Any:
    """Return a value from the provider's own webhook payload, or None."""
    value = event.esp_event
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _has(*path: str, among: tuple[str, ...]) -> Callable[[AnymailTrackingEvent], bool]:
    return lambda event: field(event, *path) in among


def _mailgun(event: AnymailTrackingEvent) -> bool:
    kind = field(event, "event-data", "delivery-status", "bounce-type")
    return event.reject_reason == "bounced" and kind != "soft"


def _mailjet(event: AnymailTrackingEvent) -> bool:
    return (
        field(event, "hard_bounce") is True
        and field(event, "error_related_to") in ("recipient", "domain", None)
        and field(event, "error") not in ("quota exceeded", "relay/access denied")
    )


def _postal(event: AnymailTrackingEvent) -> bool:
    """Return whether a Postal failure is permanent, by the receiving server's code."""
    return bool(re.match(r"5\d\d[ -]5\.1\.(1|2|10)\b", event.mta_response or ""))


def _postmark(event: AnymailTrackingEvent) -> bool:
    kind = field(event, "Type") or field(event, "SuppressionReason")
    return kind in ("HardBounce", "BadEmailAddress")


ESPS = {
    "amazon_ses": Esp(
        is_hard_bounce=_has("bounce", "bounceType", among=("Permanent",)),
        # It replaces the id, but without one Django would look up this host's name to make one.
        takes_message_id=True,
    ),
    "brevo": Esp(
        is_hard_bounce=_has("event", among=("hard_bounce", "invalid_email")), needs_html=True
    ),
    "mailersend": Esp(
        is_hard_bounce=_has("data", "type", among=("hard_bounced",)),
        signing_key="signing_secret",
        always_signs=True,
        takes_list_headers=False,
    ),
    "mailgun": Esp(
        is_hard_bounce=_mailgun,
        signing_key="webhook_signing_key",
        always_signs=True,
        takes_message_id=True,
    ),
    "mailjet": Esp(is_hard_bounce=_mailjet),
    "mailtrap": Esp(is_hard_bounce=_has("event", among=("bounce",)), signing_key="tracking_secret"),
    "mandrill": Esp(
        is_hard_bounce=_has("event", among=("hard_bounce",)),
        signing_key="webhook_key",
        always_signs=True,
        takes_message_id=True,
    ),
    "postal": Esp(
        is_hard_bounce=_postal, signing_key="webhook_key", always_signs=True, takes_message_id=True
    ),
    "postmark": Esp(is_hard_bounce=_postmark, takes_message_id=True),
    "resend": Esp(
        is_hard_bounce=_has("data", "bounce", "type", among=("Permanent",)),
        signing_key="signing_secret",
    ),
    "scaleway": Esp(),
    "sparkpost": Esp(
        is_hard_bounce=_has("msys", "message_event", "bounce_class", among=("10", "30")),
        # Unless a mail is transactional, it is kept from those who unsubscribed from marketing.
        own_fields=lambda is_bulk: {
            "options": {"transactional": not is_bulk, "perform_substitutions": False}
        },
    ),
    "unisender_go": Esp(
        is_hard_bounce=_has(
            "delivery_info",
            "delivery_status",
            among=(
                "err_user_unknown",
                "err_user_inactive",
                "err_mailbox_discarded",
                "err_domain_inactive",
            ),
        ),
        is_resubscribe=lambda event: True,
        signing_key="api_key",
        always_signs=True,
        own_fields=lambda is_bulk: {"template_engine": "none"},
    ),
}
