import time
from datetime import UTC, datetime

import pytest
from django.core.exceptions import ImproperlyConfigured

from tests.unit.providers.conftest import TEXT


@pytest.fixture
def scripted(adapter, server):
    return adapter("ios", base_url=server.url, http2=False)


def test_a_push_goes_over_http2_with_its_life_and_collapse_id(adapter, send, sandbox):
    outcome = send(adapter("ios"), "a/b?c")

    [push] = sandbox.messages("a/b?c", provider="apns")
    assert (outcome.result, outcome.message_id) == ("accepted", push["id"])
    assert (push["title"], push["data"], push["collapseId"]) == (TEXT, {"id": "1"}, "n9")
    assert 0 < push["ttl"] <= 60


@pytest.mark.parametrize("option", ["team_id", "key_id", "topic"])
def test_wrong_credentials_are_the_accounts_fault(adapter, send, option):
    assert send(adapter("ios", **{option: "WRONG"}), "abc").result == "misconfigured"


def test_a_key_of_another_kind_is_refused_at_start(adapter):
    with pytest.raises(ImproperlyConfigured, match="`key_file` is not a"):
        adapter("ios", key_file="service-account.json")


@pytest.mark.parametrize(
    ("status", "reason", "result", "local"),
    [
        (400, "BadDeviceToken", "declined", False),
        (400, "DeviceTokenNotForTopic", "declined", False),
        (413, "PayloadTooLarge", "rejected", False),
        (400, "IdleTimeout", "retry", False),
        (403, "ExpiredProviderToken", "misconfigured", False),
        (429, "TooManyRequests", "throttled", True),
        (429, "TooManyProviderTokenUpdates", "throttled", False),
        (503, "Shutdown", "retry", False),
        (410, "ExpiredToken", "dead_address", False),
    ],
)
def test_errors(scripted, send, server, status, reason, result, local):
    server.answer(status, {"reason": reason})
    outcome = send(scripted, "abc")

    assert (outcome.result, outcome.local) == (result, local)


def test_a_dead_token_says_when_it_died(scripted, send, server):
    server.answer(410, {"reason": "Unregistered", "timestamp": 1_700_000_000_000})

    assert send(scripted, "abc").since == datetime.fromtimestamp(1_700_000_000, UTC)


def test_the_token_is_kept_past_20_minutes_and_replaced_within_60(
    scripted, send, server, monkeypatch
):
    start = time.time()
    for minutes in (0, 21, 59):
        monkeypatch.setattr(time, "time", lambda minutes=minutes: start + minutes * 60)
        send(scripted, "abc")

    first, second, third = (call.headers["authorization"] for call in server.calls)
    assert first == second != third


def test_an_expired_token_is_replaced_without_using_an_attempt(scripted, send, server, monkeypatch):
    later = time.time() + 1800
    monkeypatch.setattr(time, "time", lambda: later)
    server.answer(403, {"reason": "ExpiredProviderToken"})

    assert [send(scripted, "abc").result for _ in range(2)] == ["throttled", "misconfigured"]
    assert len({call.headers["authorization"] for call in server.calls}) == 2
