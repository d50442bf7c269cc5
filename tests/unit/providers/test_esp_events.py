"""Every email provider's webhooks, signed and worded as that provider does."""

import pytest
from django.core.exceptions import ImproperlyConfigured

from notifier.providers.base import ForgedWebhook
from tests.harness.esps import ANN, LOGIN, account, posted


def ses_bounce(kind):
    recipients = [{"emailAddress": ANN}]
    bounce = {"bounceType": kind, "bounceSubType": "General", "bouncedRecipients": recipients}
    return {"eventType": "Bounce", "bounce": bounce}


def mailjet_bounce(hard, related_to, error):
    return {"event": "bounce", "hard_bounce": hard, "error_related_to": related_to, "error": error}


def resend_bounce(kind):
    return {
        "type": "email.bounced",
        "bounce": {"type": kind, "message": "It sent a bounce message"},
    }


def unisender_bounce(status):
    return {"status": "hard_bounced", "delivery_info": {"delivery_status": status}}


# For each: a delivery, a mailbox that is gone, and then failures that leave the mailbox alone.
EVENTS = {
    "amazon_ses": [
        {"eventType": "Delivery", "delivery": {"recipients": [ANN]}},
        *map(ses_bounce, ["Permanent", "Transient", "Undetermined"]),
    ],
    "brevo": [{"event": name} for name in ("delivered", "hard_bounce", "soft_bounce", "blocked")],
    "mailersend": [{"type": name} for name in ("delivered", "hard_bounced", "soft_bounced")],
    "mailgun": [
        {"event": "delivered"},
        {"event": "failed", "severity": "permanent", "reason": "bounce"},
        {"event": "failed", "severity": "permanent", "reason": "old"},
        {"event": "failed", "reason": "bounce", "delivery-status": {"bounce-type": "soft"}},
    ],
    "mailjet": [
        {"event": "sent"},
        mailjet_bounce(True, "recipient", "user unknown"),
        mailjet_bounce(False, "recipient", "quota exceeded"),
        mailjet_bounce(False, "domain", "no mail host"),
        mailjet_bounce(True, "spam", "sender blocked"),
    ],
    "mailtrap": [
        {"event": "delivery"},
        {"event": "bounce", "response": "550 5.1.1 No such user"},
        {"event": "bounce", "response": "550 5.7.1 Refused as spam"},
    ],
    "mandrill": [{"event": name} for name in ("delivered", "hard_bounce", "soft_bounce", "reject")],
    "postal": [
        {"status": "Sent"},
        {"status": "HardFail", "output": "550 5.1.1 No such user"},
        {"status": "HardFail", "output": "554 Refused"},
        {"bounce": {"subject": "Delivery delayed"}},
    ],
    "postmark": [
        {"RecordType": "Delivery"},
        *({"RecordType": "Bounce", "Type": t} for t in ("HardBounce", "SoftBounce", "Blocked")),
    ],
    "resend": [
        {"type": "email.delivered"},
        *map(resend_bounce, ["Permanent", "Transient"]),
        {"type": "email.failed"},
    ],
    "sparkpost": [
        {"type": "delivery"},
        *({"type": "bounce", "bounce_class": str(n)} for n in (10, 20, 21, 22, 23, 40, 70)),
    ],
    "unisender_go": [
        {"status": "delivered"},
        *map(unisender_bounce, ["err_user_unknown", "err_mailbox_full", "err_too_large"]),
    ],
}


@pytest.mark.parametrize("esp", EVENTS)
def test_only_a_providers_own_word_for_it_means_a_dead_mailbox(adapter, server, esp):
    provider = adapter("esp", **account(esp, server.url))
    receipts = [r for event in EVENTS[esp] for r in provider.read_webhook(posted(esp, event))]

    soft = ["undelivered"] * (len(EVENTS[esp]) - 2)
    assert [receipt.report for receipt in receipts] == ["delivered", "dead_address", *soft]
    assert {(r.message_id.strip("<>"), r.address) for r in receipts} == {("77", ANN)}


def postmark_change(reason, stream="broadcast"):
    change = {"RecordType": "SubscriptionChange", "MessageStream": stream}
    return change | {"SuppressSending": bool(reason), "SuppressionReason": reason}


@pytest.mark.parametrize(
    ("esp", "event", "reports"),
    [
        ("brevo", {"event": "unsubscribe"}, ["unsubscribed"]),
        ("brevo", {"event": "unsubscribed"}, ["unsubscribed"]),
        ("brevo", {"event": "list_addition"}, []),
        ("brevo", {"event": "spam"}, ["complaint"]),
        ("mailersend", {"type": "unsubscribed"}, ["unsubscribed"]),
        ("mailgun", {"event": "unsubscribed"}, ["unsubscribed"]),
        ("mailjet", {"event": "unsub"}, ["unsubscribed"]),
        ("mailtrap", {"event": "unsubscribe"}, ["unsubscribed"]),
        ("mandrill", {"event": "unsub"}, ["unsubscribed"]),
        ("postmark", postmark_change("ManualSuppression"), ["unsubscribed"]),
        ("postmark", postmark_change("SpamComplaint"), ["complaint"]),
        ("postmark", postmark_change("HardBounce"), ["dead_address"]),
        ("postmark", postmark_change(None), ["resubscribed"]),
        ("postmark", postmark_change(None, "outbound"), []),
        (
            "postmark",
            {"RecordType": "Bounce", "Type": "Subscribe", "MessageStream": "broadcast"},
            [],
        ),
        ("sparkpost", {"type": "list_unsubscribe"}, ["unsubscribed"]),
        ("sparkpost", {"type": "link_unsubscribe"}, ["unsubscribed"]),
        ("sparkpost", {"type": "bounce", "bounce_class": "80"}, []),
        ("unisender_go", {"status": "unsubscribed"}, ["unsubscribed"]),
        ("unisender_go", {"status": "subscribed"}, ["resubscribed"]),
    ],
)
def test_a_change_of_subscription_is_taken_as_it_is(adapter, server, esp, event, reports):
    receipts = adapter("esp", **account(esp, server.url)).read_webhook(posted(esp, event))

    assert [(r.report, r.address) for r in receipts] == [(report, ANN) for report in reports]


@pytest.mark.parametrize("esp", EVENTS)
def test_a_webhook_without_its_proof_is_refused(adapter, server, esp):
    webhook = posted(esp, EVENTS[esp][0])
    headers = {name: value for name, value in webhook.headers.items() if name != "Authorization"}
    # Mailgun signs only its token.
    body = webhook.body.replace(b"77", b"78").replace(b'"t"', b'"u"')

    with pytest.raises(ForgedWebhook):
        adapter("esp", **account(esp, server.url)).read_webhook(
            webhook._replace(headers=headers, body=body)
        )


@pytest.mark.parametrize(
    ("esp", "key"),
    [
        ("mailersend", "signing_secret"),
        ("mailgun", "webhook_signing_key"),
        ("mandrill", "webhook_key"),
        ("postal", "webhook_key"),
    ],
)
def test_a_password_alone_is_an_error_where_receipts_are_signed(adapter, server, esp, key):
    options = account(esp, server.url) | {"webhook_secret": LOGIN}
    del options[f"settings.{key}"]

    with pytest.raises(ImproperlyConfigured, match=f"`settings.{key}` is missing"):
        adapter("esp", **options)
