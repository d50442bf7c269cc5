from datetime import date

import pytest
from django.db.models.functions import Now

from notifier.models import DeadLetter, Notification, NotificationType, Pending
from notifier.notifications import stopping
from notifier.people import suppressions
from notifier.sending.dispatch import Dispatch
from tests.harness.api import in_seconds, outcomes

CHARGE = {"amount": "$5", "reference": "R1"}


@pytest.mark.parametrize(
    ("change", "status", "reason"),
    [
        (lambda api, user, type: api.prefer(user, type, "email", False), "skipped", "opted_out"),
        (
            lambda api, user, type: suppressions.note_complaint(user["email"]),
            "skipped",
            "suppressed",
        ),
        (lambda *_: stopping.cancel(Notification.objects.get()), "cancelled", "cancelled"),
        (lambda *_: Notification.objects.update(expires_at=Now()), "expired", "expired"),
        (
            lambda api, user, type: api.call("PUT", f"/users/{user['userId']}", {"email": None}),
            "skipped",
            "no_address",
        ),
    ],
)
def test_the_claim_sees_what_changed_after_loading(
    api, workers, sandbox, monkeypatch, change, status, reason
):
    user, type = api.user(), api.define(["email"])
    notification_id = api.notify(user, type)
    run = Dispatch.run
    monkeypatch.setattr(
        Dispatch, "run", lambda *arguments: (change(api, user, type), run(*arguments))
    )

    assert outcomes(workers.finish(api, notification_id)) == [("email", status, reason)]
    assert sandbox.messages() == []


def test_a_dead_token_is_tried_once_and_the_live_one_gets_both(api, workers, sandbox):
    user, type = api.user(tokens=["dead-1", "live-1"]), api.define()
    first, second = (workers.finish(api, api.notify(user, type)) for _ in range(2))

    assert outcomes(first) == [("push", "failed", "dead_address"), ("push", "sent", None)]
    assert outcomes(second) == [("push", "sent", None)]
    assert (sandbox.stats("fcm")["calls"], len(sandbox.messages("live-1"))) == (3, 2)


def test_a_charge_goes_by_the_first_channel_that_the_person_has(api, workers):
    with_mail = api.notify(api.user(), "payment_charged", CHARGE)
    without = api.notify(api.user(email=None), "payment_charged", CHARGE)

    assert outcomes(workers.finish(api, with_mail)) == [("email", "sent", None)]
    assert outcomes(workers.finish(api, without)) == [
        ("email", "skipped", "no_address"),
        ("sms", "sent", None),
    ]


@pytest.mark.usefixtures("no_receipt_wait")
def test_a_code_for_one_address_goes_nowhere_else(api, workers, sandbox):
    user = api.user()
    workers.finish(api, api.notify(user, "login_code", {"code": "1"}, to={"phone": "+12025550199"}))

    assert [message["to"] for message in sandbox.messages()] == ["+12025550199"]
    assert api.get(f"/users/{user['userId']}")["phone"] == user["phone"]


def test_an_error_is_retried_until_the_attempts_run_out(api, workers, sandbox):
    type = api.define(maxAttempts=3, retrySeconds=0.01)
    sandbox.switch("fcm", fault="error", faultCalls=4)
    exhausted = workers.finish(api, api.notify(api.user(), type))
    recovered = workers.finish(api, api.notify(api.user(), type))

    assert outcomes(exhausted) == [("push", "failed", "retries_exhausted")]
    assert outcomes(recovered) == [("push", "sent", None)]
    assert [n["deliveries"][0]["attempts"] for n in (exhausted, recovered)] == [3, 2]
    assert DeadLetter.objects.count() == 1


@pytest.mark.parametrize(
    ("channel", "provider"), [("push", "fcm"), ("sms", "twilio"), ("email", "smtp")]
)
@pytest.mark.parametrize(
    ("policy", "status", "copies"), [("hold", "unknown", 1), ("resend", "sent", 2)]
)
def test_a_dropped_connection_follows_the_policy(
    api, workers, sandbox, channel, provider, policy, status, copies
):
    type = api.define([channel], onUnknown=policy, retrySeconds=0.01, body="{{ is_resend }}")
    sandbox.switch(provider, fault="take_and_drop", faultCalls=1)

    assert workers.finish(api, api.notify(api.user(), type))["status"] == status
    assert [message["body"].lower() for message in sandbox.messages()] == ["false", "true"][:copies]


def test_a_cap_counts_notifications_and_not_devices(api, workers, sandbox):
    user, type = api.user(tokens=["a", "b"]), api.define(cap={"count": 2, "perSeconds": 600})
    ids = [api.notify(user, type) for _ in range(3)]

    assert [workers.finish(api, each)["status"] for each in ids] == ["sent", "sent", "skipped"]
    assert len(sandbox.messages()) == 4


def test_a_paused_type_waits_and_then_goes_once(api, workers, sandbox):
    type = NotificationType.objects.get(key=api.define())
    notification_id = api.notify(api.user(), type.key)
    stopping.set_type_paused(type, True)
    workers.step()
    assert (sandbox.messages(), Pending.objects.get().parked) == ([], True)

    stopping.set_type_paused(type, False)
    workers.finish(api, notification_id)
    assert len(sandbox.messages()) == 1


def test_a_day_without_a_partition_loses_nothing(api, workers):
    notification_id = api.notify(api.user(), api.define(), sendAt=in_seconds(60))
    Notification.objects.update(day=date(2001, 2, 3))
    workers.skip_waits()

    assert workers.finish(api, notification_id)["status"] == "sent"


def test_one_persons_odd_attribute_holds_up_nobody_else(api, workers):
    type = api.define(body="Hi {{ user.name }}")
    users = [api.user(attributes={"name": "A", "n": n}) for n in (10**400, 1)]
    odd, plain = (api.notify(user, type) for user in users)

    assert workers.finish(api, plain)["status"] == "sent"
    assert api.notification(odd)["final"]


def test_a_hold_types_fallback_waits_while_the_first_channel_may_yet_send(api, workers, sandbox):
    fallback = {"channel": "email", "afterSeconds": 0}
    type = api.define(onUnknown="hold", fallback=fallback, retrySeconds=600)
    sandbox.switch("fcm", fault="unavailable", faultCalls=1)
    notification_id = api.notify(api.user(), type)
    workers.run_until(lambda: sandbox.stats("fcm")["calls"])
    workers.skip_waits()

    assert outcomes(workers.finish(api, notification_id)) == [("push", "sent", None)]
    assert len(sandbox.messages()) == 1


def test_a_fallbacks_retry_does_not_follow_an_unverified_new_address(api, workers, sandbox):
    type = api.define(fallback={"channel": "email", "afterSeconds": 5}, retrySeconds=600)
    user = api.user(tokens=[])
    sandbox.switch("smtp", fault="error", faultCalls=1)
    notification_id = api.notify(user, type)
    workers.run_until(lambda: sandbox.stats("smtp")["calls"])
    api.call("PUT", f"/users/{user['userId']}", {"email": "new@example.com"})
    workers.skip_waits()

    assert ("email", "skipped", "unverified") in outcomes(workers.finish(api, notification_id))
    assert sandbox.messages() == []


def test_an_address_given_for_one_message_is_the_first_that_the_person_has(api, workers, sandbox):
    given = {"to": {"phone": "+12025550199"}, "channels": ["email", "sms"]}
    workers.finish(api, api.notify(api.user(email=None), "payment_charged", CHARGE, **given))

    assert [message["to"] for message in sandbox.messages()] == ["+12025550199"]
