"""What every adapter over HTTP must make of trouble that is not the provider's own."""

import pytest

from config.stack.ports import free_port
from tests.harness.receiver import DROP, HANG

POSTMARK = {
    "kind": "anymail",
    "esp": "postmark",
    "rate": 10,
    "sender": "Shop <hello@example.com>",
    "settings.server_token": "token",
}


@pytest.fixture(params=["android", "ios", "sms-main", "sms-backup", "whatsapp", "esp"])
def call(request, adapter, send):
    options = POSTMARK if request.param == "esp" else {"http2": False}
    return lambda url, **more: send(
        adapter(request.param, base_url=url, **options, **more), "ann@example.com"
    )


def test_a_refused_connection_is_safe_to_retry(call):
    assert call(f"http://127.0.0.1:{free_port()}").result == "retry"


@pytest.mark.parametrize("silence", [HANG, DROP])
def test_silence_after_writing_is_unknown_and_is_not_resent(call, server, silence):
    server.answer(silence)

    assert call(server.url, timeout=1).result == "unknown"
    assert len(server.calls) == 1


def test_a_gateways_page_is_judged_by_its_status(call, server):
    expected = {401: "misconfigured", 404: "misconfigured", 502: "retry", 504: "unknown"}
    for status, result in expected.items():
        server.answer(status, "<html>Oops</html>")
        assert call(server.url).result == result
    assert len(server.calls) == len(expected)


def test_only_a_503_proves_that_a_server_error_took_nothing(call, server):
    for status in (500, 502, 503, 520):
        server.answer(status, "<html>Oops</html>")
        outcome = call(server.url)
        assert (outcome.result, outcome.maybe_taken) == ("retry", status != 503)


@pytest.mark.parametrize(
    ("name", "standin"),
    [("android", "fcm"), ("ios", "apns"), ("sms-main", "twilio"), ("sms-backup", "vonage")],
)
def test_the_stand_ins_errors_hide_a_message_only_where_they_may(
    adapter, send, sandbox, name, standin
):
    provider, seen = adapter(name), []
    for fault in ("unavailable", "error", "take_and_500", "take_and_502"):
        sandbox.switch(standin, fault=fault)
        seen.append((send(provider).maybe_taken, sandbox.stats(standin)["taken"]))

    assert seen == [(False, 0), (True, 0), (True, 1), (True, 2)]


def test_a_429_passes_on_its_retry_after(call, server):
    server.answer(429, headers={"Retry-After": "2"})
    outcome = call(server.url)

    assert (outcome.result, outcome.retry_after, outcome.local) == ("throttled", 2, False)
