"""Mail through a real Postfix, which refuses the greeting, the sender and relaying in turn."""

import email
import email.policy

import pytest

from notifier.models import DeliveryEvent, Suppression
from tests.harness.api import outcomes
from tests.harness.postfix import running_postfix
from tests.harness.providers import use_providers


@pytest.fixture(scope="module")
def postfix():
    with running_postfix() as running:
        yield running


@pytest.fixture
def use(sandbox, postfix):
    def configure(server="open", **options):
        use_providers(sandbox, {"mail": {"port": postfix.ports[server], **options}})

    postfix.take_mails()
    return configure


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        ({"helo": "3f2a9c1b7d40"}, "504 5.5.2 <3f2a9c1b7d40>: Helo command rejected"),
        (
            {"sender": "nobody@local.example.com"},
            "Sender address rejected: User unknown",
        ),
        ({"server": "closed"}, "554 5.7.1 <ann@example.com>: Relay access denied"),
        ({"server": "deferring"}, "454 4.7.1 <ann@example.com>: Relay access denied"),
    ],
)
def test_a_mail_outlasts_a_refusal_that_is_our_fault(api, workers, postfix, use, fault, answer):
    use(**fault)
    sent = api.notify(api.user(email="ann@example.com"), api.define(["email"], onUnknown="hold"))
    workers.step()

    waiting = api.notification(sent)
    assert (waiting["final"], waiting["deliveries"][0]["status"]) == (False, "pending")
    assert DeliveryEvent.objects.filter(detail__contains=answer).exists()
    assert not Suppression.objects.exists()

    use()
    workers.skip_waits()
    assert outcomes(workers.finish(api, sent)) == [("email", "sent", None)]
    [raw] = postfix.take_mails()
    mail = email.message_from_bytes(raw, policy=email.policy.default)
    assert mail["To"] == "ann@example.com"
    assert mail["Received"].startswith("from example.com ")


def test_a_mailbox_that_postfix_does_not_have_is_suppressed(api, workers, use):
    use()
    sent = api.notify(api.user(email="bob@local.example.com"), api.define(["email"]))

    assert outcomes(workers.finish(api, sent)) == [("email", "failed", "dead_address")]
    assert Suppression.objects.count() == 1
