from datetime import timedelta

import pytest
from django.utils import timezone

from notifier import accounts
from notifier.accounts import rate_limits
from notifier.codes import PendingKind
from notifier.models import DeliveryEvent, Notification, Pending
from notifier.providers.base import Outcome, Result
from tests.harness.api import outcomes
from tests.harness.providers import twilio_calls, use_providers

CODE = {"code": "481516"}
MAILED = ("email", "sent", None)


@pytest.fixture
def ask(api, workers):
    """Asks for a code, and runs the workers without reaching the fallback's deadline."""

    def ask(**user):
        notification_id = api.notify(api.user(**user), "login_code", CODE)
        workers.step()
        return notification_id

    return ask


def report(sandbox, status):
    twilio_calls(sandbox, {"MessageSid": sandbox.messages()[0]["id"], "MessageStatus": status})


def test_an_unconfirmed_code_is_mailed_at_its_deadline(api, workers, sandbox, ask):
    notification_id = ask()
    report(sandbox, "sent")
    workers.step()
    assert len(sandbox.messages()) == 1

    workers.skip_waits()
    assert outcomes(workers.finish(api, notification_id)) == [MAILED, ("sms", "sent", None)]
    assert ["481516" in message["body"] for message in sandbox.messages()] == [True, True]
    assert Notification.objects.get().data is None


def test_a_receipt_calls_the_fallback_off(api, sandbox, ask):
    notification_id = ask()
    report(sandbox, "delivered")

    assert api.notification(notification_id)["final"]
    assert len(sandbox.messages()) == 1


def test_without_receipts_acceptance_calls_it_off(api, sandbox, ask):
    use_providers(sandbox, {"sms-main": {"receipts": False}})
    ended = api.notification(ask())

    assert (ended["final"], outcomes(ended)) == (True, [("sms", "sent", None)])


@pytest.mark.parametrize(
    ("phone", "sms"),
    [(None, ("sms", "skipped", "no_address")), ("+15005550009", ("sms", "failed", "dead_address"))],
)
def test_a_definite_failure_falls_back_at_once(api, ask, phone, sms):
    assert outcomes(api.notification(ask(phone=phone))) == [MAILED, sms]


def test_a_receipt_of_failure_falls_back_at_once(api, workers, sandbox, ask):
    use_providers(sandbox, {"sms-backup": None})
    notification_id = ask()
    report(sandbox, "undelivered")
    workers.step()

    assert outcomes(api.notification(notification_id)) == [MAILED, ("sms", "failed", "undelivered")]


@pytest.mark.parametrize(
    ("user", "reason"), [({"emailVerified": False}, "unverified"), ({"email": None}, "no_address")]
)
def test_without_a_verified_mailbox_the_record_says_so(api, sandbox, ask, user, reason):
    ended = api.notification(ask(phone=None, **user))

    assert (ended["final"], outcomes(ended)[0]) == (True, ("email", "skipped", reason))
    assert sandbox.messages() == []


def test_the_fallback_does_not_wait_for_the_stuck_channels_workers(api, workers, sandbox):
    api.notify(api.user(), "login_code", CODE)
    workers.skip_waits()
    workers.step(["critical.email"])

    assert [message["channel"] for message in sandbox.messages()] == ["email"]


def test_a_held_message_that_may_have_arrived_does_not_fall_back(api, workers, sandbox):
    sandbox.switch("twilio", fault="take_and_drop")
    type = api.define(["sms"], onUnknown="hold", fallback={"channel": "email", "afterSeconds": 600})
    notification_id = api.notify(api.user(), type)
    workers.run_until(DeliveryEvent.objects.exists)
    workers.skip_waits()

    assert outcomes(workers.finish(api, notification_id)) == [("sms", "unknown", "no_answer")]
    assert len(sandbox.messages()) == 1


def through(api, first, fallback, **policy):
    parts = {
        "whatsapp": {"template": "login"},
        "sms": {"body": "Hello"},
        "email": {"subject": "Hello", "text": "Hello"},
    }
    policy |= {"templates": {"en": parts}, "fallback": {"channel": fallback, "afterSeconds": 600}}
    return api.define(first, priority="critical", mandatory=True, ttlSeconds=3600, **policy)


def report_to_breaker(names, result):
    for name in names:
        outcomes = [Outcome(result, retry_after=60)] * rate_limits.FAILURES_TO_OPEN
        rate_limits.report(accounts.named(name), outcomes)


@pytest.mark.parametrize(
    ("first", "down", "fallback"),
    [("whatsapp", ["whatsapp"], "sms"), ("sms", ["sms-main", "sms-backup"], "email")],
)
def test_a_channel_that_is_down_falls_back_at_once_and_sends_no_late_copy(
    api, workers, sandbox, first, down, fallback
):
    report_to_breaker(down, Result.RETRY)
    notification_id = api.notify(api.user(), through(api, [first], fallback))
    workers.step()
    assert [message["channel"] for message in sandbox.messages()] == [fallback]

    report_to_breaker(down, Result.ACCEPTED)
    ended = outcomes(workers.finish(api, notification_id))
    assert ended == [(fallback, "sent", None), (first, "skipped", "fell_back")]
    assert len(sandbox.messages()) == 1


def test_a_retry_does_not_follow_the_fallback(api, workers, sandbox):
    sandbox.switch("whatsapp", fault="unavailable", faultCalls=1)
    notification_id = api.notify(api.user(), through(api, ["whatsapp"], "sms", retrySeconds=600))
    workers.step()
    workers.skip_waits()
    workers.step(["critical.sms"])

    assert outcomes(workers.finish(api, notification_id))[1] == ("whatsapp", "skipped", "fell_back")
    assert len(sandbox.messages()) == 1


def test_the_first_channel_goes_on_if_the_fallback_cannot_go(api, workers, sandbox):
    report_to_breaker(["whatsapp"], Result.RETRY)
    notification_id = api.notify(api.user(email=None), through(api, ["whatsapp"], "email"))
    workers.step()
    report_to_breaker(["whatsapp"], Result.ACCEPTED)

    assert outcomes(workers.finish(api, notification_id))[1] == ("whatsapp", "sent", None)


@pytest.mark.parametrize(
    ("first", "result", "policy"),
    [
        (["whatsapp"], Result.THROTTLED, {}),
        (["whatsapp", "sms"], Result.RETRY, {}),
        (["whatsapp"], Result.RETRY, {"onUnknown": "hold"}),
    ],
    ids=["only throttled", "another channel went", "hold"],
)
def test_otherwise_the_fallback_keeps_its_deadline(api, workers, sandbox, first, result, policy):
    report_to_breaker(["whatsapp"], result)
    api.notify(api.user(), through(api, first, "email", **policy))
    workers.step()

    assert Pending.objects.get(kind=PendingKind.FALLBACK).due_at > timezone.now() + timedelta(
        0, 500
    )


def test_a_fallback_that_is_down_too_waits_its_turn(api, workers, sandbox):
    report_to_breaker(["whatsapp", "mail"], Result.RETRY)
    notification_id = api.notify(api.user(), through(api, ["whatsapp"], "email"))
    workers.tick()

    assert workers.run_one("critical.whatsapp")
    assert sum(workers.run_one("critical.email") for _ in range(5)) == 1
    assert outcomes(api.notification(notification_id)) == [
        (channel, "pending", "provider_down") for channel in ("email", "whatsapp")
    ]
