"""The providers' own clients check the stand-ins, so that they share no mistake with an adapter."""

import asyncio
from urllib.parse import urlsplit
from uuid import uuid4

import aioapns
import firebase_admin
import httpx
import pytest
import pywa
import vonage
import vonage_sms
from aioapns.connection import APNsProductionClientProtocol
from firebase_admin import credentials, exceptions, messaging
from pywa.types.templates import AuthenticationBody, CopyCodeOTPButton, TemplateLanguage
from requests.adapters import HTTPAdapter
from twilio.base.exceptions import TwilioRestException
from twilio.rest import Client

from notifier.sandbox.credentials import (
    ACCOUNT_SID,
    APPLE_KEY_ID,
    APPLE_TEAM_ID,
    APPLE_TOPIC,
    SENDER,
    VONAGE_KEY,
    WHATSAPP_NUMBER_ID,
)


@pytest.fixture
def push(sandbox, monkeypatch):
    monkeypatch.setattr(
        messaging._MessagingService, "FCM_URL", sandbox.url + "/v1/projects/{0}/messages:send"
    )
    app = firebase_admin.initialize_app(
        credentials.Certificate(str(sandbox.folder / "service-account.json")), name=uuid4().hex
    )
    # Left alone, Google's client would also ask Google which regions the account may use.
    monkeypatch.setattr(
        type(app.credential.get_credential()),
        "_is_regional_access_boundary_lookup_required",
        lambda _: False,
    )
    yield lambda **fields: messaging.send(messaging.Message(**fields), app=app)
    firebase_admin.delete_app(app)


def text(sandbox, *, auth_token=None, **fields):
    client = Client(ACCOUNT_SID, auth_token or sandbox.credentials.auth_token)
    client.api.base_url = sandbox.url
    return client.messages.create(
        **{"to": "+12025550143", "from_": SENDER, "body": "Hello"} | fields
    )


def test_firebase_admin_can_send(sandbox, push):
    name = push(
        fid="abc",
        notification=messaging.Notification("Title", "Body"),
        android=messaging.AndroidConfig(ttl=60, collapse_key="c", priority="high"),
    )
    [message] = sandbox.messages("abc")
    assert name == f"projects/sandbox/messages/{message['id']}"
    assert (message["title"], message["ttl"], message["collapseId"]) == ("Title", 60, "c")


@pytest.mark.parametrize(
    ("fields", "fault", "error"),
    [
        ({"fid": "dead"}, "none", messaging.UnregisteredError),
        ({"fid": "a", "data": {"from": "x"}}, "none", exceptions.InvalidArgumentError),
        ({"fid": "a", "data": {"x": "x" * 4096}}, "none", exceptions.InvalidArgumentError),
        ({"fid": "a"}, "throttle", messaging.QuotaExceededError),
    ],
)
def test_firebase_admin_understands_the_refusals(sandbox, push, fields, fault, error):
    sandbox.switch("fcm", fault=fault)
    with pytest.raises(error):
        push(**fields)


def test_twilios_client_can_send(sandbox):
    created = text(sandbox, body="a" * 161, validity_period=60)

    assert (created.status, created.num_segments) == ("queued", "2")
    assert [(m["id"], m["ttl"]) for m in sandbox.messages()] == [(created.sid, 60)]


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"auth_token": "wrong"}, 20003),
        ({"to": "5550143"}, 21211),
        ({"to": "+15005550004"}, 21610),
        ({"body": "a" * 1601}, 21617),
        ({"validity_period": 36_001}, 90007),
    ],
)
def test_twilios_client_understands_the_refusals(sandbox, fields, code):
    with pytest.raises(TwilioRestException) as refusal:
        text(sandbox, **fields)
    assert refusal.value.code == code


@pytest.fixture
def apple_push(sandbox, monkeypatch):
    monkeypatch.setattr(APNsProductionClientProtocol, "APNS_SERVER", "127.0.0.1")
    monkeypatch.setattr(APNsProductionClientProtocol, "APNS_PORT", urlsplit(sandbox.url).port)

    async def push(token, account, fields):
        ours = {"key_id": APPLE_KEY_ID, "team_id": APPLE_TEAM_ID, "topic": APPLE_TOPIC}
        client = aioapns.APNs(key=sandbox.credentials.apple_key, **ours | account)
        # The stand-in speaks HTTP/2 without TLS.
        client.pool.ssl_context = None
        fields = {"message": {"aps": {"alert": {"title": "Title"}}, "id": "1"}} | fields
        try:
            return await client.send_notification(aioapns.NotificationRequest(token, **fields))
        finally:
            client.pool.close()

    return lambda token, account=None, **fields: asyncio.run(
        asyncio.wait_for(push(token, account or {}, fields), 20)
    )


def test_aioapns_can_send(sandbox, apple_push):
    result = apple_push("abc", time_to_live=60, collapse_key="c", priority=10)

    [message] = sandbox.messages("abc")
    assert (result.is_successful, result.notification_id) == (True, message["id"])
    assert (message["title"], message["data"], message["collapseId"]) == ("Title", {"id": "1"}, "c")
    assert 0 < message["ttl"] <= 60


@pytest.mark.parametrize(
    ("token", "fields", "status", "reason"),
    [
        ("dead", {}, "410", "Unregistered"),
        ("invalid", {}, "400", "BadDeviceToken"),
        ("abc", {"account": {"key_id": "ANOTHERKEY"}}, "403", "InvalidProviderToken"),
        ("abc", {"message": {"aps": {"alert": "x" * 4096}}}, "413", "PayloadTooLarge"),
        ("abc", {"push_type": aioapns.PushType.BACKGROUND, "priority": 10}, "400", "BadPriority"),
    ],
)
def test_aioapns_understands_the_refusals(apple_push, token, fields, status, reason):
    result = apple_push(token, **fields)

    assert (result.status, result.description) == (status, reason)


class WithoutTls(HTTPAdapter):
    def send(self, request, **options):
        request.url = request.url.replace("https://", "http://", 1)
        return super().send(request, **options)


def vonage_text(sandbox, *, secret=None, **fields):
    auth = vonage.Auth(VONAGE_KEY, secret or sandbox.credentials.vonage_secret)
    client = vonage.Vonage(auth, vonage.HttpClientOptions(rest_host=urlsplit(sandbox.url).netloc))
    client.http_client._session.mount("https://", WithoutTls())
    fields = {"to": "12025550143", "from_": "Shop", "text": "Hello"} | fields
    return client.sms.send(vonage_sms.SmsMessage(**fields))


def test_vonages_client_can_send(sandbox):
    response = vonage_text(sandbox, text="ж" * 71, type="unicode", ttl=60_000, entity_id="1101")

    [message] = sandbox.messages("+12025550143")
    assert (response.message_count, response.messages[0].message_id) == ("2", message["id"])
    assert (message["body"], message["ttl"]) == ("ж" * 71, 60)
    assert message["payload"]["entity-id"] == "1101"


@pytest.mark.parametrize(
    ("fields", "fault", "status"),
    [
        ({"secret": "wrong"}, "none", 4),
        ({"to": "15005550001"}, "none", 33),
        ({"to": "15005550010"}, "none", 29),
        ({}, "decline", 15),
        ({}, "throttle", 1),
    ],
)
def test_vonages_client_understands_the_refusals(sandbox, fields, fault, status):
    sandbox.switch("vonage", fault=fault)
    with pytest.raises(vonage_sms.SmsError, match=f"error code {status}:"):
        vonage_text(sandbox, **fields)


def test_pywa_sends_a_code_and_reads_the_errors(sandbox):
    def send(template="login", token=None):
        token = token or sandbox.credentials.whatsapp("access_token")
        session = httpx.Client(trust_env=False)
        client = pywa.WhatsApp(phone_id=WHATSAPP_NUMBER_ID, token=token, session=session)
        # pywa has just pointed the session at Meta.
        session.base_url = f"{sandbox.url}/v25.0"
        assert client.api._session.base_url.host == "127.0.0.1"
        values = [AuthenticationBody.params(otp="42"), CopyCodeOTPButton.params(otp="42")]
        return client.send_template(
            to="+919876543210", name=template, language=TemplateLanguage.ENGLISH_US, params=values
        )

    sent = send()

    [taken] = sandbox.messages()
    assert (taken["id"], taken["language"]) == (sent.id, "en_US")
    assert (taken["parameters"], taken["button"]) == (["42"], "42")
    with pytest.raises(pywa.errors.TemplateNotExists):
        send("missing")
    with pytest.raises(pywa.errors.ExpiredAccessToken):
        send(token="wrong")
