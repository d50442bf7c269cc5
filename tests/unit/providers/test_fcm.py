import time
from itertools import combinations

import pytest

from notifier.providers.base import TOO_LATE
from tests.unit.providers.conftest import TEXT


def test_a_push_carries_its_life_and_the_same_collapse_id_each_time(adapter, send, sandbox):
    provider = adapter("android")
    outcomes = [send(provider, "token", attempt=attempt) for attempt in (1, 2)]

    first, second = sandbox.messages()
    assert [outcome.message_id for outcome in outcomes] == [first["id"], second["id"]]
    assert (first["title"], first["data"]) == (TEXT, {"id": "1"})
    assert first["collapseId"] == second["collapseId"] is not None
    assert 0 < first["ttl"] <= 60


def test_the_fields_that_pushes_share_are_those_that_each_would_have(adapter, send, sandbox):
    parts = {
        "image": "https://example.com/a.png",
        "url": "https://example.com/a",
        "sound": "",
        "badge": 3,
        "collapse_key": "the score",
        "silent": True,
    }
    # With a field of its own a push is encoded whole. This one changes nothing.
    provider, whole = adapter("android"), {"fcm": {"android": {}}}
    for pair in combinations(parts.items(), 2):
        for more in ({}, whole):
            send(provider, "token", parts=dict(pair) | more, life=2**32 - time.time() + 0.5)

    payloads = [message["payload"] for message in sandbox.messages()]
    assert len(payloads) == 30
    assert payloads[::2] == payloads[1::2]


@pytest.mark.parametrize(
    ("status", "details", "result", "local"),
    [
        (404, [{"errorCode": "UNREGISTERED"}], "dead_address", False),
        (404, [], "misconfigured", False),
        (400, [{"errorCode": "INVALID_ARGUMENT"}], "rejected", False),
        (400, [{"fieldViolations": [{"field": "message.data"}]}], "rejected", False),
        (403, [{"errorCode": "SENDER_ID_MISMATCH"}], "declined", False),
        (401, [{"errorCode": "THIRD_PARTY_AUTH_ERROR"}], "retry", True),
        (429, [{"errorCode": "QUOTA_EXCEEDED"}], "throttled", False),
        (429, [{"violations": [{"subject": "device"}]}], "throttled", True),
        (503, [{"errorCode": "UNAVAILABLE"}], "retry", False),
    ],
)
def test_errors(adapter, send, server, status, details, result, local):
    server.answer(status, {"error": {"details": details}})
    outcome = send(adapter("android", base_url=server.url, http2=False), "token")

    assert (outcome.result, outcome.local) == (result, local)


@pytest.mark.parametrize(
    ("text", "local"),
    [
        ("Device quota exceeded.", True),
        ("Quota exceeded for quota metric 'Send requests' of service 'fcm.googleapis.com'", False),
    ],
)
def test_a_429_is_one_devices_if_its_message_says_so(adapter, send, server, text, local):
    server.answer(429, {"error": {"message": text, "details": [{"errorCode": "QUOTA_EXCEEDED"}]}})
    outcome = send(adapter("android", base_url=server.url, http2=False), "token")

    assert (outcome.result, outcome.retry_after, outcome.local) == ("throttled", 60, local)


def test_a_push_that_expires_during_the_sign_in_is_not_sent(adapter, send, sandbox):
    assert send(adapter("android"), "token", life=0) is TOO_LATE
    assert sandbox.messages() == []
