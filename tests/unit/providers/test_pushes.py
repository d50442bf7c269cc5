"""What each kind of device is sent, as the stand-ins take it."""

import base64
import time

import pytest

from notifier.channels import push_payloads
from notifier.channels.content import Content
from notifier.codes import Priority
from tests.unit.providers.conftest import TEXT

ALERT = {"title": TEXT, "body": TEXT}
IMAGE, URL = "https://example.com/a.png", "https://example.com/match/1"
RICH = {"image": IMAGE, "url": URL, "sound": "horn.caf", "badge": 0, "collapse_key": "match-1"}


@pytest.fixture
def pushed(adapter, send, sandbox):
    """Sends by both adapters. Gives FCM's message, and Apple's payload and headers."""
    providers = [adapter("android"), adapter("ios")]

    def push(priority=Priority.CRITICAL, **parts):
        for provider in providers:
            outcome = send(provider, "token", priority=priority, parts=parts)
            assert outcome.result == "accepted", outcome.detail
        google, apple = sandbox.messages("token")[-2:]
        return google["payload"]["message"], apple["payload"], apple["headers"]

    return push


@pytest.mark.parametrize(
    ("priority", "given", "sound"),
    [
        (Priority.CRITICAL, None, "default"),
        (Priority.TRANSACTIONAL, None, "default"),
        (Priority.BULK, None, None),
        (Priority.BULK, "default", "default"),
        (Priority.CRITICAL, "", None),
    ],
)
def test_a_push_has_a_sound_unless_it_is_bulk_or_says_otherwise(pushed, priority, given, sound):
    message, payload, _ = pushed(priority, sound=given)

    assert message["android"]["notification"].get("sound") == sound
    assert message["apns"]["payload"]["aps"].get("sound") == payload["aps"].get("sound") == sound
    assert message["notification"] == payload["aps"]["alert"] == ALERT


def test_the_quick_way_for_a_plain_push_gives_the_same_message(pushed):
    quick, *_ = pushed()
    expires_at = int(quick["apns"]["headers"]["apns-expiration"])
    handling = push_payloads.Handling(True, "n9", expires_at, int(quick["android"]["ttl"][:-1]))

    built = push_payloads.fcm_message(Content(TEXT, TEXT, {"id": "1"}), handling)
    assert quick == built | {"token": "token"}


def test_a_rich_push_on_every_platform(pushed):
    message, payload, headers = pushed(**RICH)

    aps = {"sound": "horn.caf", "badge": 0, "mutable-content": 1}
    assert payload == {"id": "1", "url": URL, "image": IMAGE, "aps": aps | {"alert": ALERT}}
    assert (headers["apns-push-type"], headers["apns-collapse-id"]) == ("alert", "match-1")
    assert message["notification"] == ALERT | {"image": IMAGE}
    assert message["data"] == {"id": "1", "url": URL}
    android, apple, web = (message[platform] for platform in push_payloads.PLATFORMS)
    assert android["collapse_key"] == apple["headers"]["apns-collapse-id"] == "match-1"
    assert android["notification"] == {
        "tag": "match-1",
        "sound": "horn.caf",
        "notification_count": 0,
    }
    assert (apple["payload"], apple["fcm_options"]) == ({"aps": aps}, {"image": IMAGE})
    assert (web["fcm_options"], web["notification"]) == ({"link": URL}, {"tag": "match-1"})


def test_an_apps_own_link_is_data_and_no_web_link(pushed):
    message, payload, _ = pushed(url="fantasy://match/1")

    assert message["data"]["url"] == payload["url"] == "fantasy://match/1"
    assert "fcm_options" not in message["webpush"]


def test_a_silent_push_is_only_data(pushed):
    message, payload, headers = pushed(silent=True, image=IMAGE, badge=3)

    assert payload == {"id": "1", "aps": {"content-available": 1}}
    assert message["apns"]["payload"] == {"aps": {"content-available": 1}}
    assert not any(
        "notification" in part for part in (message, message["android"], message["webpush"])
    )
    for sent in (headers, message["apns"]["headers"]):
        assert (sent["apns-push-type"], sent["apns-priority"]) == ("background", "5")
        assert "apns-collapse-id" not in sent


@pytest.mark.parametrize("key", ["match:1", "é" * 40, "a\r\nb: c", "k" * 65])
def test_any_collapse_key_fits_every_header_and_stays_the_same(pushed, key):
    (message, _, headers), (_, _, again) = pushed(collapse_key=key), pushed(collapse_key=key)

    assert headers["apns-collapse-id"] == again["apns-collapse-id"] != "n9"
    assert is_topic(message["webpush"]["headers"]["Topic"])


def is_topic(text):
    decoded = base64.urlsafe_b64decode(text)
    return 0 < len(text) <= 32 and base64.urlsafe_b64encode(decoded).decode() == text


@pytest.mark.parametrize("parts", [{}, {"url": URL}])
def test_a_web_push_has_a_tag_and_no_topic_by_default(pushed, parts):
    web = pushed(**parts)[0]["webpush"]

    assert (web["notification"]["tag"], "Topic" in web["headers"]) == ("n9", False)


@pytest.mark.parametrize("key", ["n", "n1234", "match-1", "match-12", "k" * 36])
def test_a_topic_is_valid_whichever_part_gives_it(pushed, key):
    ours = pushed(collapse_key=key)[0]["webpush"]["headers"]["Topic"]
    own = pushed(fcm={"webpush": {"headers": {"topic": key}}})[0]["webpush"]["headers"]["topic"]

    assert is_topic(ours)
    assert (own, ours == key) == (ours, key == "match-12")


@pytest.mark.parametrize(
    ("priority", "silent", "expected"),
    [
        (Priority.CRITICAL, False, ("high", "10", "high")),
        (Priority.TRANSACTIONAL, False, ("high", "10", "high")),
        (Priority.BULK, False, ("normal", "5", None)),
        (Priority.CRITICAL, True, ("normal", "5", None)),
    ],
)
def test_only_an_urgent_push_that_is_shown_has_high_priority(pushed, priority, silent, expected):
    message, _, headers = pushed(priority, silent=silent)

    urgency = message["webpush"]["headers"].get("Urgency")
    assert (message["android"]["priority"], headers["apns-priority"], urgency) == expected


def test_a_platforms_own_fields_are_merged_in_either_spelling(pushed):
    fcm = {"android": {"collapseKey": "mine", "notification": {"channel_id": "lineups"}}}
    apns = {"aps": {"interruption-level": "time-sensitive", "alert": {"subtitle": "S"}}, "n": 1}
    message, payload, _ = pushed(fcm=fcm, apns=apns)

    android = message["android"]
    assert (android["collapse_key"], "collapseKey" in android) == ("mine", False)
    assert android["notification"] == {"tag": "n9", "sound": "default", "channel_id": "lineups"}
    assert payload["aps"]["alert"] == ALERT | {"subtitle": "S"}
    for sent in (payload, message["apns"]["payload"]):
        assert (sent["aps"]["interruption-level"], sent["aps"]["sound"]) == (
            "time-sensitive",
            "default",
        )
        assert sent["n"] == 1


@pytest.mark.parametrize(
    "fcm",
    [
        {"token": "other", "fid": "other", "topic": "all", "condition": "'a' in topics"},
        {
            "android": {"ttl": "9999s"},
            "apns": {"headers": {"APNS-Expiration": "0"}},
            "webpush": {"headers": {"ttl": "9999"}},
        },
        {"android": None, "apns": {"headers": "none"}, "webpush": []},
    ],
)
def test_own_fields_cannot_replace_the_address_or_the_expiry(pushed, fcm):
    message, *_ = pushed(fcm=fcm)

    apple, web = message["apns"]["headers"], message["webpush"]["headers"]
    assert message.keys() & {"token", "fid", "topic", "condition"} == {"token"}
    assert 0 < int(message["android"]["ttl"][:-1]) == int(web["TTL"]) <= 60
    assert 0 < int(apple["apns-expiration"]) - time.time() <= 60
    assert not {"APNS-Expiration", "ttl"} & (apple | web).keys()


@pytest.mark.parametrize(
    "parts",
    [
        {"image": "x" * 4000},
        {"url": "x" * 4000},
        {"sound": "x" * 4000},
        {"apns": {"aps": {"category": "x" * 4000}}},
        {"fcm": {"android": {"notification": {"ticker": "x" * 4000}}}},
        {"fcm": {"webpush": {"data": {"x": "x" * 4000}}}},
    ],
)
def test_the_size_counts_every_part(parts):
    assert push_payloads.size(Content("Title", "Body", **parts)) > push_payloads.MAX_BYTES


def test_the_largest_push_that_was_allowed_still_is_and_is_taken(pushed):
    body = "x" * (3900 - len('["T","",{"id":"1"}]'))

    assert push_payloads.size(Content("T", body, {"id": "1"})) <= push_payloads.MAX_BYTES
    assert pushed(title="T", body=body)[1]["aps"]["alert"]["body"] == body
