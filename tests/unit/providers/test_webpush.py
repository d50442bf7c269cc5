import os
import time
from base64 import urlsafe_b64encode

import http_ece
import jwt
import pytest
import webpush as outside_library
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from django.core.exceptions import ImproperlyConfigured

from config.stack.ports import free_port
from notifier.channels import push_payloads, push_subscriptions
from notifier.channels.content import Content
from notifier.channels.push_subscriptions import decode_base64
from notifier.codes import Priority
from notifier.providers import webpush, webpush_breaker, webpush_vapid
from notifier.providers.options import Options
from tests.harness.certificates import make_certificate
from tests.harness.receiver import DROP, running_receiver
from tests.unit.providers.conftest import TEXT

# The example in section 5 of RFC 8291.
RFC_TEXT = b"When I grow up, I want to be a watermelon"
RFC_SUBSCRIPTION = {
    "endpoint": "https://push.localhost/x",
    "keys": {
        "p256dh": "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcx"
        "aOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4",
        "auth": "BTBZMqHH6r4Tts7J_aSIgg",
    },
}
RFC_BROWSER_KEY = "q1dXpw3UpT5VOmu_cf_v6ih07Aems3njxI-JWgLcM94"
RFC_SERVER_KEY = "yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw"
RFC_SERVER_PUBLIC_KEY = (
    "BP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEqKK6PBru3jl7A8"
)
RFC_SALT = "DGv6ra1nlYgDCS1FRnbzlw"
RFC_BODY = (
    "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27ml"
    "mlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPT"
    "pK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN"
)
ENDPOINT, KEYS = push_subscriptions.parse(RFC_SUBSCRIPTION)


def private_key(text):
    return ec.derive_private_key(int.from_bytes(decode_base64(text)), ec.SECP256R1())


@pytest.fixture
def rfc_randomness(monkeypatch):
    monkeypatch.setattr(ec, "generate_private_key", lambda *_: private_key(RFC_SERVER_KEY))
    monkeypatch.setattr(os, "urandom", lambda _: decode_base64(RFC_SALT))


@pytest.fixture
def to_sandbox(adapter, send, sandbox):
    def to_sandbox(browser="ana", *, options=None, **more):
        endpoint, keys = push_subscriptions.parse(sandbox.subscription(browser))
        return send(adapter("browsers", **options or {}), endpoint, keys=keys, **more)

    return to_sandbox


@pytest.fixture
def scripted(adapter, server):
    """An account whose calls all go to `server`, whichever host they are for."""
    hosts = ["push.localhost", "other.localhost"]
    return adapter("browsers", base_url=server.url, http2=False, allowed_hosts=hosts)


def test_the_encryption_gives_the_rfcs_example(rfc_randomness):
    assert webpush.encrypt(RFC_TEXT, KEYS) == decode_base64(RFC_BODY)


@pytest.mark.parametrize("size", [1, 300, webpush.MAX_PAYLOAD_BYTES])
def test_the_encryption_agrees_with_an_outside_library(rfc_randomness, size):
    theirs = outside_library.WebPush(*outside_library.VAPID.generate_keys()[:2], "a@example.com")
    subscription, text = outside_library.WebPushSubscription(**RFC_SUBSCRIPTION), b"x" * size

    assert webpush.encrypt(text, KEYS) == theirs.get(text, subscription).encrypted


def test_each_message_has_its_own_salt_and_key_and_the_largest_just_fits():
    text = b"x" * webpush.MAX_PAYLOAD_BYTES
    first, second = webpush.encrypt(text, KEYS), webpush.encrypt(text, KEYS)

    assert len(first) == 4096
    assert first[:16] != second[:16]
    assert first[21:86] != second[21:86]
    browser = {"private_key": private_key(RFC_BROWSER_KEY), "auth_secret": KEYS[-16:]}
    assert http_ece.decrypt(first, **browser) == text


def test_a_browser_reads_every_part(to_sandbox, sandbox):
    link, image = "https://example.com/orders/1", "https://example.com/1.png"
    parts = {"url": link, "image": image, "sound": "", "badge": 0, "collapse_key": "order"}

    assert to_sandbox(parts=parts).result == "accepted"
    [message] = sandbox.messages()
    shown = {"title": TEXT, "body": TEXT, "tag": "order", "data": {"id": "1"}, "silent": True}
    assert message["payload"] == {
        "web_push": 8030,
        "notification": shown | {"navigate": link, "image": image},
        "app_badge": 0,
    }
    assert 0 < message["ttl"] < 60
    assert (message["headers"]["urgency"], len(message["headers"]["topic"])) == ("high", 32)


def test_a_bulk_push_has_no_urgency_or_topic_and_lives_at_most_four_weeks(to_sandbox, sandbox):
    to_sandbox(priority=Priority.BULK, life=90 * 86_400)

    [message] = sandbox.messages()
    assert (message["headers"], message["collapseId"]) == ({"ttl": str(28 * 86_400)}, "n9")


@pytest.mark.parametrize("url", ["", "javascript:alert(1)", "shop://orders/1", "/orders/1"])
def test_only_a_web_link_is_sent(url):
    payload = push_payloads.web_payload(Content(url=url), push_payloads.Handling(True, "n9", 0))

    assert payload == {"notification": {"title": "", "body": "", "tag": "n9", "data": {}}}


def test_apple_gets_no_topic(scripted):
    hosts = ("web.push.apple.com", "fcm.googleapis.com")

    assert ["Topic" in scripted._headers(h, {"Topic": "abcd"}) for h in hosts] == [False, True]


def test_a_push_that_is_too_large_is_refused_without_a_call(to_sandbox, sandbox):
    outcome = to_sandbox(body="x" * 4000)

    assert (outcome.result, sandbox.stats("webpush")["calls"]) == ("rejected", 0)
    assert "a browser can get 3,993" in outcome.detail


def test_the_stand_in_notices_a_wrong_key_of_either_kind(to_sandbox, adapter, send, sandbox):
    wrong_vapid = to_sandbox(options={"private_key_file": "apple.p8"})
    wrong_browser = send(adapter("browsers"), sandbox.subscription("ana")["endpoint"], keys=KEYS)

    assert (wrong_vapid.result, wrong_browser.result) == ("declined", "rejected")
    assert wrong_vapid.detail == 'push.localhost: 403 {"reason":"VapidPkHashMismatch"}'
    assert sandbox.messages() == []


def test_a_token_is_signed_once_for_each_host_and_renewed_in_time(
    scripted, send, server, sandbox, monkeypatch
):
    for host in ("push", "other", "push"):
        send(scripted, f"https://{host}.localhost/x", keys=KEYS)
    later = time.time() + webpush_vapid.RENEW_AFTER_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    send(scripted, ENDPOINT, keys=KEYS)

    first, other, again, renewed = (call.headers["authorization"] for call in server.calls)
    assert first == again != renewed
    token, key = other.removeprefix("vapid t=").split(", k=")
    signer = sandbox.credentials.vapid_key.public_key()
    claims = jwt.decode(token, signer, ["ES256"], audience="https://other.localhost")
    assert (claims["sub"], key) == ("mailto:hello@example.com", scripted.vapid.public_key)


def test_what_each_answer_means(scripted, send, server):
    expected = {
        "accepted": (201, 202),
        "dead_address": (404, 410),
        "declined": (401, 403),
        "rejected": (301, 400, 405, 413),
        "throttled": (406, 429),
        "retry": (500, 503),
        "unknown": (200, 504, DROP),
    }
    for result, statuses in expected.items():
        for status in statuses:
            server.answer(status)
            outcome = send(scripted, ENDPOINT, keys=KEYS)
            assert (status, outcome.result) == (status, result)
            assert outcome.partial == (result in ("throttled", "retry", "unknown"))
            assert outcome.local == (result == "throttled")


def test_a_refusal_keeps_the_services_reason_and_its_wait(scripted, send, server):
    server.answer(429, headers={"Retry-After": "7", "X-WNS-Error-Description": "Too fast"})
    outcome = send(scripted, ENDPOINT, keys=KEYS)

    assert (outcome.detail, outcome.retry_after) == ("push.localhost: 429 Too fast", 7)


def test_a_refused_connection_is_safe_to_retry(to_sandbox):
    outcome = to_sandbox(options={"base_url": f"http://127.0.0.1:{free_port()}"})

    assert (outcome.result, outcome.partial, outcome.maybe_taken) == ("retry", True, False)


@pytest.mark.parametrize("status", [429, 503])
def test_a_failing_service_is_left_alone_and_the_others_are_not(
    scripted, send, server, monkeypatch, status
):
    monkeypatch.setattr(webpush_breaker, "PEOPLE_TO_OPEN", 1)
    monkeypatch.setattr(webpush_breaker, "monotonic", lambda: 1000)
    server.answer(status)
    send(scripted, "https://push.localhost/first", keys=KEYS)
    server.answer(201)
    held = send(scripted, "https://push.localhost/second", keys=KEYS)

    assert send(scripted, "https://other.localhost/third", keys=KEYS).result == "accepted"
    assert (held.result, held.local, held.retry_after) == ("throttled", True, 5)
    assert [call.path for call in server.calls] == ["/first", "/third"]


@pytest.fixture
def direct(adapter, tmp_path):
    """An account that calls endpoints themselves, and two servers of which it may call one."""
    make_certificate(tmp_path)
    with running_receiver(tmp_path) as allowed, running_receiver(tmp_path) as forbidden:
        options = {"base_url": "", "http2": False, "ca_file": str(tmp_path / "ca.pem")}
        hosts = [f"127.0.0.1:{allowed.server_port}"]
        yield adapter("browsers", allowed_hosts=hosts, **options), allowed, forbidden


def test_only_an_allowed_host_is_ever_connected_to(direct, send):
    provider, allowed, forbidden = direct
    good, bad = (f"127.0.0.1:{server.server_port}" for server in (allowed, forbidden))
    for url in (
        f"https://{bad}/x",
        f"http://{good}/x",
        f"https://user@{good}/x",
        f"https://{good}@{bad}/x",
        f"https://{bad}\\@{good}/x",
        f"https://{bad}#@{good}/x",
        f"https://127.0.0.1.:{allowed.server_port}/x",
    ):
        outcome = send(provider, url, keys=KEYS)
        assert (outcome.result, outcome.local) == ("declined", True)
    assert (allowed.connections, forbidden.connections) == (0, 0)

    allowed.answer(201)
    assert send(provider, f"https://{good}/w/?token=a%2Bb", keys=KEYS).result == "accepted"
    assert [call.path for call in allowed.calls] == ["/w/?token=a%2Bb"]


def test_no_redirect_is_followed(direct, send):
    provider, allowed, forbidden = direct
    for status in (301, 302, 303, 307, 308):
        allowed.answer(status, headers={"Location": f"{forbidden.url}/x"})
        assert send(provider, f"{allowed.url}/x", keys=KEYS).result == "rejected"

    assert (len(allowed.calls), forbidden.connections) == (5, 0)


@pytest.mark.parametrize("form", ["bare", PrivateFormat.PKCS8, PrivateFormat.TraditionalOpenSSL])
def test_a_key_is_read_as_openssl_or_another_library_wrote_it(adapter, tmp_path, form):
    key, path = private_key(RFC_SERVER_KEY), tmp_path / "key"
    if form == "bare":
        path.write_text(f"{RFC_SERVER_KEY}\n")
    else:
        path.write_bytes(key.private_bytes(Encoding.PEM, form, NoEncryption()))

    assert adapter("browsers", private_key_file=str(path)).vapid.public_key == RFC_SERVER_PUBLIC_KEY


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("private_key_file", "service-account.json"),
        ("subject", "hello@example.com"),
        ("subject", "http://example.com"),
        ("allowed_hosts", []),
        ("allowed_hosts", ["*"]),
    ],
)
def test_a_wrong_option_is_named(adapter, option, value):
    with pytest.raises(ImproperlyConfigured, match=f"`{option}`"):
        adapter("browsers", **{option: value})


def test_a_subject_that_apple_refuses_gets_a_warning(sandbox):
    given = {"private_key_file": "vapid.pem", "subject": "https://localhost:8000"}
    options = Options("web", given, folder=sandbox.folder)
    webpush.Provider(options)

    assert options.warnings == ["Apple refuses a `subject` at localhost. Give a real one."]


def test_keys_are_read_in_either_alphabet_with_or_without_padding():
    padded = urlsafe_b64encode(KEYS[:65]).decode()
    keys = RFC_SUBSCRIPTION["keys"] | {"p256dh": padded.replace("-", "+").replace("_", "/")}

    assert push_subscriptions.parse(RFC_SUBSCRIPTION | {"keys": keys}).keys == KEYS
