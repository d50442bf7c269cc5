import hashlib
import hmac
import json
from urllib.parse import urlencode

import pytest

from notifier.providers.base import ForgedWebhook, Reply, Webhook
from tests.unit.providers.conftest import KEY

URL = "https://example.com/webhooks/sms-backup"
RECEIPT = {"status": "failed", "err-code": "9", "messageId": "A=1&2", "client-ref": "abc-2"}
SIGNED_TEXT = b"&client-ref=abc-2&err-code=9&messageId=A_1_2&status=failed"
SIGNED = RECEIPT | {"sig": hashlib.md5(SIGNED_TEXT + b"secret").hexdigest().upper()}


def by_query(fields):
    return Webhook("GET", f"{URL}?{urlencode(fields)}", {}, b"")


@pytest.fixture
def read(adapter):
    return adapter("sms-backup", signature_secret="secret").read_webhook


@pytest.mark.parametrize(("body", "segments"), [("a" * 160, 1), ("🏏" * 36, 2)])
def test_a_text_arrives_as_written(adapter, send, sandbox, body, segments):
    outcome = send(adapter("sms-backup"), body=body)

    [text] = sandbox.messages("+12025550143")
    assert (outcome.message_id, text["body"], text["segments"]) == (text["id"], body, segments)


@pytest.mark.parametrize(("life", "ttl"), [(5, 20), (30 * 86_400, 7 * 86_400)])
def test_the_life_is_kept_within_what_vonage_takes(adapter, send, sandbox, life, ttl):
    send(adapter("sms-backup"), life=life)

    assert sandbox.messages()[0]["ttl"] == ttl


def test_receipts_are_asked_for_only_if_they_can_be_verified(adapter, send, server):
    for secret in ("secret", ""):
        send(adapter("sms-backup", base_url=server.url, signature_secret=secret))

    assert [call.form.get("callback") for call in server.calls] == [URL, None]
    assert server.calls[0].form["client-ref"] == f"{KEY.reference(1)}-1"
    assert not adapter("sms-backup", signature_secret="").has_receipts


@pytest.mark.parametrize(
    ("statuses", "result"),
    [
        (["0", 0], "accepted"),
        (["1"], "throttled"),
        (["5"], "retry"),
        (["0", "1"], "unknown"),
        (["3"], "rejected"),
        (["33"], "dead_address"),
        (["9"], "misconfigured"),
        (["15"], "declined"),
        (["29"], "declined"),
        (["7"], "declined"),
        ([], "unknown"),
    ],
)
def test_a_200_is_judged_by_its_parts(adapter, send, server, statuses, result):
    server.answer(200, {"messages": [{"status": status} for status in statuses]})

    assert send(adapter("sms-backup", base_url=server.url)).result == result


@pytest.mark.parametrize(
    "webhook",
    [
        by_query(SIGNED),
        Webhook("POST", URL, {}, urlencode(SIGNED).encode()),
        Webhook("POST", URL, {}, json.dumps(SIGNED).encode()),
    ],
)
def test_a_receipt_is_read_from_a_query_a_form_or_json(read, webhook):
    [receipt] = read(webhook)

    assert (receipt.report, receipt.reference, receipt.parts) == ("opted_out", "abc", 2)


@pytest.mark.parametrize("method", ["md5", "sha1", "sha256", "sha512"])
def test_each_hmac_is_verified(adapter, method):
    provider = adapter("sms-backup", signature_secret="secret", signature_method=method)
    signature = hmac.new(b"secret", b"&msisdn=12025550143&text=Stop", method).hexdigest()
    webhook = by_query({"text": "Stop", "msisdn": "12025550143", "sig": signature})

    assert provider.read_webhook(webhook) == [Reply("+12025550143", "Stop")]


@pytest.mark.parametrize("fields", [RECEIPT, SIGNED | {"status": "delivered"}, {"sig": "é"}])
def test_an_unsigned_or_altered_webhook_is_refused(read, fields):
    with pytest.raises(ForgedWebhook):
        read(by_query(fields))


def test_without_a_secret_every_webhook_is_refused(adapter):
    webhook = by_query(RECEIPT | {"sig": hashlib.md5(SIGNED_TEXT).hexdigest()})
    with pytest.raises(ForgedWebhook):
        adapter("sms-backup", signature_secret="").read_webhook(webhook)
