import base64
import hmac
import json

import pytest
from django.core.exceptions import ImproperlyConfigured

from notifier.providers.base import ForgedWebhook, UnreadableWebhook, Webhook
from tests.unit.providers.conftest import KEY, TEXT

ACCOUNT = {"kind": "anymail", "rate": 10, "sender": "Shop <hello@example.com>"}
POSTMARK = ACCOUNT | {"esp": "postmark", "settings.server_token": "token"}
MAILGUN = ACCOUNT | {"esp": "mailgun", "settings.api_key": "key"}
ANN = "ann@example.com"


def posted(event, login=None):
    headers = {"Content-Type": "application/json"}
    if login:
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    return Webhook("POST", "https://example.com/webhooks/esp", headers, json.dumps(event).encode())


@pytest.fixture
def postmark(adapter, server):
    return adapter("esp", **POSTMARK, base_url=server.url, webhook_secret="user:password")


def test_a_mail_carries_our_reference_and_one_click_headers(postmark, send, server):
    server.answer(200, {"ErrorCode": 0, "Message": "OK", "MessageID": "m1", "To": ANN})
    outcome = send(postmark, ANN, unsubscribe_url="https://example.com/u/1")

    [call] = server.calls
    assert (outcome.result, outcome.message_id) == ("accepted", "m1")
    assert call.headers["x-postmark-server-token"] == "token"
    assert (call.json["Subject"], call.json["HtmlBody"]) == (TEXT, "<p>Hi</p>")
    assert call.json["Metadata"] == {"notifier": KEY.reference(1)}
    assert {"Name": "List-Unsubscribe", "Value": "<https://example.com/u/1>"} in call.json[
        "Headers"
    ]


def test_mailgun_is_reached_with_a_key_from_the_environment(adapter, send, server, monkeypatch):
    monkeypatch.setenv("MAILGUN_KEY", "key")
    server.answer(200, {"id": "<m1@example.com>", "message": "Queued. Thank you."})
    options = MAILGUN | {"settings.api_key": "env:MAILGUN_KEY", "base_url": server.url}

    assert send(adapter("esp", **options), ANN).message_id == "<m1@example.com>"
    assert server.calls[0].headers["authorization"] == "Basic YXBpOmtleQ=="


@pytest.mark.parametrize(
    ("code", "text", "result"),
    [
        (406, f"Found inactive addresses: {ANN}. Inactive recipients are ones", "rejected"),
        (400, "Sender signature not found.", "declined"),
        (405, "Not allowed to send: no credits.", "misconfigured"),
        (402, "Invalid JSON.", "rejected"),
    ],
)
def test_postmarks_refusals(postmark, send, server, code, text, result):
    server.answer(422, {"ErrorCode": code, "Message": text})

    assert send(postmark, ANN).result == result


def test_a_missing_key_is_named_at_start(adapter):
    with pytest.raises(ImproperlyConfigured, match=r"\[esp\]: `settings.server_token` is missing"):
        adapter("esp", **ACCOUNT, esp="postmark")


@pytest.mark.parametrize(
    ("event", "reports"),
    [
        ({"RecordType": "Delivery"}, ["delivered"]),
        ({"RecordType": "Bounce", "Type": "HardBounce"}, ["dead_address"]),
        ({"RecordType": "Bounce", "Type": "HardBounce", "Details": "552 5.2.2"}, ["undelivered"]),
        ({"RecordType": "Bounce", "Type": "SoftBounce"}, ["undelivered"]),
        ({"RecordType": "SpamComplaint", "Type": "SpamComplaint"}, ["complaint"]),
        ({"RecordType": "Open"}, []),
    ],
)
def test_only_a_hard_bounce_means_a_dead_mailbox(postmark, event, reports):
    event = event | {"MessageID": "m1", "Email": ANN, "Metadata": {"notifier": "abc"}}
    receipts = postmark.read_webhook(posted(event, "user:password"))

    assert [receipt.report for receipt in receipts] == reports
    assert all((r.reference, r.message_id, r.address) == ("abc", "m1", ANN) for r in receipts)


@pytest.mark.parametrize("login", [None, "user:wrong"])
def test_a_webhook_without_the_password_is_refused(postmark, login):
    with pytest.raises(ForgedWebhook):
        postmark.read_webhook(posted({"RecordType": "Delivery"}, login))


@pytest.mark.parametrize("options", [{}, {"settings.signing_secret": "Postmark ignores this"}])
def test_an_account_that_cannot_verify_takes_no_webhooks(adapter, options):
    provider = adapter("esp", **POSTMARK, **options)

    assert not provider.has_receipts
    with pytest.raises(ForgedWebhook):
        provider.read_webhook(posted({"RecordType": "Delivery"}))


def test_a_strange_body_is_unreadable(postmark):
    with pytest.raises(UnreadableWebhook):
        postmark.read_webhook(posted([1], "user:password"))


def test_mailguns_signature_is_verified(adapter):
    provider = adapter("esp", **MAILGUN, **{"settings.webhook_signing_key": "signing"})

    def event(key):
        signature = hmac.new(key, b"1700000000t", "sha256").hexdigest()
        signed = {"timestamp": "1700000000", "token": "t", "signature": signature}
        return posted({"signature": signed, "event-data": {"event": "delivered", "recipient": ANN}})

    assert provider.read_webhook(event(b"signing"))[0].report == "delivered"
    with pytest.raises(ForgedWebhook):
        provider.read_webhook(event(b"key"))
