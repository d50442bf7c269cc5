"""The providers' own clients check the stand-ins, so that they share no mistake with an adapter."""

from uuid import uuid4

import firebase_admin
import pytest
from firebase_admin import credentials, exceptions, messaging
from twilio.base.exceptions import TwilioRestException
from twilio.rest import Client

from notifier.sandbox.credentials import ACCOUNT_SID, SENDER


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
