import pytest

from config.stack.ports import free_port
from notifier.providers.base import TOO_LATE
from tests.unit.providers.conftest import TEXT


def test_a_copy_has_the_same_message_id(adapter, send, sandbox):
    provider = adapter("mail")
    outcomes = [send(provider, "ann@example.com", attempt=attempt) for attempt in (1, 2)]

    first, second = sandbox.messages()
    assert first["id"] == second["id"] == outcomes[0].message_id
    assert (first["subject"], first["body"], first["html"]) == (TEXT, TEXT, "<p>Hi</p>")


@pytest.mark.parametrize(
    ("mailbox", "fault", "result"),
    [
        ("dead", "none", "dead_address"),
        ("invalid", "none", "rejected"),
        ("declined", "none", "declined"),
        ("ann", "decline", "declined"),
        ("ann", "take_and_500", "unknown"),
        ("ann", "error", "retry"),
        ("ann", "throttle", "throttled"),
        ("ann", "unauthorized", "misconfigured"),
        ("ann", "hang", "retry"),
        ("ann", "take_and_hang", "unknown"),
        ("ann", "take_and_drop", "unknown"),
    ],
)
def test_trouble_is_named_and_spares_the_next_mail(adapter, send, sandbox, mailbox, fault, result):
    provider = adapter("mail", timeout=1)
    sandbox.switch("smtp", fault=fault, faultCalls=1)

    assert send(provider, f"{mailbox}@example.com").result == result
    assert send(provider, "next@example.com").result == "accepted"


def test_a_hang_up_between_mails_costs_no_attempt(adapter, send, sandbox):
    provider = adapter("mail")
    sandbox.switch("smtp", hangUpAfter=2)

    assert {send(provider, "ann@example.com").result for _ in range(5)} == {"accepted"}
    assert len(sandbox.messages()) == 5


def test_a_server_that_is_down_is_safe_to_retry(adapter, send):
    assert send(adapter("mail", port=free_port()), "ann@example.com").result == "retry"


def test_nothing_is_sent_in_the_clear_when_starttls_is_missing(adapter, send, sandbox):
    assert send(adapter("mail", tls="starttls"), "ann@example.com").result == "misconfigured"
    assert sandbox.messages() == []


def test_dots_and_line_ends_in_the_text_cannot_end_the_mail(adapter, send, sandbox):
    text = ".\r\nMAIL FROM:<a@example.com>\n.\r..\n" + "x" * 75 + ".\n."

    assert send(adapter("mail"), "ann@example.com", body=text).result == "accepted"

    [mail] = sandbox.messages()
    assert mail["body"].splitlines() == text.splitlines()


def test_a_mail_that_waited_out_a_dead_connection_goes_back_to_be_claimed(adapter, send, sandbox):
    provider = adapter("mail", timeout=1)
    send(provider, "first@example.com")
    sandbox.switch("smtp", fault="hang", faultCalls=1)

    assert send(provider, "ann@example.com") is TOO_LATE
    assert send(provider, "next@example.com").result == "accepted"
    assert {mail["to"] for mail in sandbox.messages()} == {"first@example.com", "next@example.com"}


def test_a_mail_that_expires_during_the_conversation_is_not_sent(adapter, send, sandbox):
    provider = adapter("mail")

    assert send(provider, "ann@example.com", life=0) is TOO_LATE
    assert send(provider, "next@example.com").result == "accepted"
    assert [mail["to"] for mail in sandbox.messages()] == ["next@example.com"]
