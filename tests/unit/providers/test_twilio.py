from urllib.parse import urlencode

import pytest
from twilio.request_validator import RequestValidator

from notifier.providers.base import ForgedWebhook, Reply, Webhook
from tests.unit.providers.conftest import KEY, TEXT

URL = "https://example.com/webhooks/sms-main?d=42"
FORM = {"MessageSid": "SM1", "MessageStatus": "delivered", "Added": "é & =+", "Empty": ""}
SHA256 = {"X-Twilio-Webhooks-Signature-Settings": "key=k1,algorithm=HMAC_SHA256"}


def signed(form, key="token", *, url=URL, algorithm="HMAC_SHA1", headers=None):
    signature = RequestValidator(key).compute_signature(url, form, algorithm=algorithm)
    headers = {"X-Twilio-Signature": signature, **(headers or {})}
    return Webhook("POST", URL, headers, urlencode(form).encode())


@pytest.fixture
def read(adapter):
    return adapter("sms-main", auth_token="token", shared_key="shared").read_webhook


def test_a_text_carries_its_life_and_our_reference(adapter, send, server):
    server.answer(201, {"sid": "SM1"})
    outcome = send(adapter("sms-main", base_url=server.url))

    form = server.calls[0].form
    assert (outcome.result, outcome.message_id, form["Body"]) == ("accepted", "SM1", TEXT)
    assert 0 < int(form["ValidityPeriod"]) <= 60
    assert f"/webhooks/sms-main?d={KEY.reference(1)}#" in form["StatusCallback"]


def test_a_long_life_is_cut_to_what_twilio_takes(adapter, send):
    assert send(adapter("sms-main"), life=86_400).result == "accepted"


@pytest.mark.parametrize(
    ("status", "code", "result"),
    [
        (400, 21211, "dead_address"),
        (400, 21610, "opted_out"),
        (400, 21606, "declined"),
        (400, 21659, "declined"),
        (400, 21703, "declined"),
        (400, 21408, "declined"),
        (400, 21661, "misconfigured"),
        (404, 21701, "misconfigured"),
        (400, 21704, "misconfigured"),
        (400, 99999, "rejected"),
        (429, 21611, "throttled"),
    ],
)
def test_errors(adapter, send, server, status, code, result):
    server.answer(status, {"code": code, "message": "No"})

    assert send(adapter("sms-main", base_url=server.url)).result == result


@pytest.mark.parametrize(
    "webhook",
    [
        signed(FORM),
        signed(FORM, url=URL.replace(".com", ".com:443")),
        signed(FORM, "shared", algorithm="HMAC_SHA256", headers=SHA256),
    ],
)
def test_what_twilios_library_signs_is_accepted(read, webhook):
    [receipt] = read(webhook)

    assert (receipt.report, receipt.reference, receipt.message_id) == ("delivered", "42", "SM1")


@pytest.mark.parametrize(
    "webhook",
    [
        signed(FORM, "another"),
        signed(FORM)._replace(headers={}),
        signed(FORM)._replace(headers={"X-Twilio-Signature": "é"}),
        signed(FORM)._replace(url=URL + "3"),
        signed(FORM)._replace(body=b"MessageSid=SM1&MessageStatus=failed"),
        signed(FORM, algorithm="HMAC_SHA256", headers=SHA256),
    ],
)
def test_anything_else_is_refused(read, webhook):
    with pytest.raises(ForgedWebhook):
        read(webhook)


def test_a_missing_shared_key_is_not_an_empty_one(adapter):
    with pytest.raises(ForgedWebhook):
        adapter("sms-main").read_webhook(signed(FORM, "", algorithm="HMAC_SHA256", headers=SHA256))


def test_an_opt_out_in_another_language_is_read_by_its_type(read):
    form = {"From": "+12025550143", "Body": "ARRET", "OptOutType": "STOP"}

    assert read(signed(form)) == [Reply("+12025550143", "ARRET", keyword="STOP")]
