"""Answers in the words of Postfix, Exim, Amazon SES, Gmail and Exchange, at the step they come."""

import pytest
from aiosmtpd.controller import Controller

from config.stack.ports import free_port

ANN = "ann@example.com"


class Script:
    step = answer = None

    async def handle_EHLO(self, server, session, envelope, hostname, responses):
        session.host_name = hostname
        return [self.answer] if self.step == "EHLO" else responses

    async def handle_HELO(self, server, session, envelope, hostname):
        return self.answer

    async def handle_MAIL(self, server, session, envelope, address, options):
        envelope.mail_from = address
        return self.answer if self.step == "MAIL" else "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.answer if self.step == "RCPT" else "250 OK"

    async def handle_DATA(self, server, session, envelope):
        return self.answer


@pytest.fixture(scope="module")
def relay():
    controller = Controller(Script(), "127.0.0.1", free_port(), server_hostname="relay.test")
    controller.start()
    yield controller
    controller.stop()


@pytest.fixture
def refused(adapter, send, relay):
    def attempt(step, answer, address=ANN):
        relay.handler.step, relay.handler.answer = step, answer
        outcome = send(adapter("mail", port=relay.port), address)
        assert outcome.detail == answer
        return outcome.result

    return attempt


@pytest.mark.parametrize(
    ("step", "answer", "result"),
    [
        ("EHLO", "504 5.5.2 <web1>: Helo command rejected: need fully-qualified name", "declined"),
        ("MAIL", "553 5.7.1 Sender address rejected: not owned by user", "declined"),
        ("MAIL", "530 5.7.0 Authentication required", "misconfigured"),
        ("RCPT", "504 5.5.2 <web1>: Helo command rejected: need fully-qualified name", "declined"),
        ("RCPT", f"554 5.7.1 <{ANN}>: Relay access denied", "declined"),
        ("RCPT", f"454 4.7.1 <{ANN}>: Relay access denied", "declined"),
        ("RCPT", "550 relay not permitted", "declined"),
        (
            "RCPT",
            "550 5.1.1 <hello@example.com>: Sender address rejected: User unknown",
            "declined",
        ),
        ("RCPT", "550 5.1.1 <hello@example.com> is unknown here", "declined"),
        ("RCPT", "450 4.1.8 <hello@example.com>: Sender address rejected: No domain", "declined"),
        ("RCPT", "554 5.7.1 Service unavailable; [5.1.1.7] is blocked", "declined"),
        ("RCPT", f"550 5.1.1 <{ANN}>: User unknown in relay recipient table", "dead_address"),
        ("RCPT", "552 5.2.2 Mailbox full", "rejected"),
        ("RCPT", "550 No such user here", "rejected"),
        ("RCPT", f"450 4.2.0 <{ANN}>: Recipient address rejected: Greylisted", "retry"),
        ("DATA", "554 Message rejected: Email address is not verified.", "declined"),
        ("DATA", "550 5.4.5 Daily user sending limit exceeded.", "declined"),
        ("DATA", "554 5.2.0 STOREDRV.Submission.Exception:SendAsDeniedException", "declined"),
        ("DATA", "552 5.3.4 Message size exceeds fixed limit", "rejected"),
        ("DATA", "454 Throttling failure: Maximum sending rate exceeded.", "throttled"),
    ],
)
def test_whose_fault_a_refusal_is(refused, step, answer, result):
    assert refused(step, answer) == result


def test_words_in_a_mailbox_are_not_the_servers(refused):
    answer = "550 5.1.1 <helo@example.com>: Recipient address rejected"

    assert refused("RCPT", answer, "helo@example.com") == "dead_address"
