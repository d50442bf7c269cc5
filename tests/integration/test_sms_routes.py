"""Texts by country, second tries after a receipt, and what they cost."""

import pytest

from notifier.models import DeliveryEvent, Notification
from tests.harness.api import new_phone, outcomes
from tests.harness.providers import serving_site, twilio_calls, use_providers

INDIA, BRITAIN, SATELLITE = "+919876543210", "+447400123456", "+881612345678"
CODE = {"code": "481516"}


def report(sandbox, status, **more):
    text = sandbox.messages(provider="twilio")[-1]
    assert (
        twilio_calls(
            sandbox, {"MessageSid": text["id"], "MessageStatus": status, **more}
        ).status_code
        == 200
    )


def test_each_country_gets_its_own_account_and_others_get_nothing(api, workers, sandbox):
    use_providers(sandbox, {"sms-main": {"countries": ["US"]}, "sms-backup": {"countries": ["IN"]}})
    type = api.define(["sms"])
    numbers = (new_phone(), INDIA, BRITAIN, SATELLITE)
    ended = [workers.finish(api, api.notify(api.user(phone=n), type)) for n in numbers]

    assert [(e["deliveries"][0]["provider"], e["deliveries"][0]["reason"]) for e in ended] == [
        ("sms-main", None),
        ("sms-backup", None),
        (None, "no_provider"),
        (None, "no_provider"),
    ]
    assert "to the country GB" in DeliveryEvent.objects.earliest("id").detail


def test_a_countrys_own_account_comes_before_one_for_all(api, workers, sandbox):
    use_providers(sandbox, {"sms-backup": {"countries": ["IN"]}})
    ended = workers.finish(api, api.notify(api.user(phone=INDIA), api.define(["sms"])))

    assert ended["deliveries"][0]["provider"] == "sms-backup"


def test_segments_and_the_sender_show_on_the_delivery_and_in_the_metrics(api, workers, sandbox):
    type = api.define(["sms", "push"], body="x" * 200)
    ended = workers.finish(api, api.notify(api.user(phone=INDIA), type))

    [text] = sandbox.messages(INDIA)
    shown = {d["channel"]: (d["segments"], d["from"]) for d in ended["deliveries"]}
    assert shown == {"sms": (2, text["sender"]), "push": (None, None)}
    metric = 'notifier_sms_segments_total{account="sms-main",country="IN"} 2.0'
    assert metric in api.request("GET", "/metrics").text


def test_a_text_that_only_its_receipt_confirms_shows_its_segments(api, workers, sandbox, site_port):
    sandbox.switch("twilio", fault="take_and_502", receipts="delivered")
    id = api.notify(api.user(), api.define(["sms"], onUnknown="hold", body="x" * 200))
    with serving_site(site_port):
        workers.run_until(lambda: api.notification(id)["status"] == "delivered")

    assert api.notification(id)["deliveries"][0]["segments"] == 2


@pytest.mark.parametrize("kind", ["twillio", "Vonage", "sms-main"])
def test_options_for_no_kind_of_provider_are_refused(api, kind):
    sms = {"body": "Hi", "options": {kind: {"content-id": "7"}}}
    type = {"priority": "transactional", "channels": ["sms"], "templates": {"en": {"sms": sms}}}
    answer = api.request("PUT", "/types/with_options", type)

    assert answer.status_code == 422
    assert "Must be twilio, vonage" in answer.text


def test_an_undelivered_code_tries_the_next_account_beside_its_fallback(api, workers, sandbox):
    id = api.notify(api.user(), "login_code", CODE)
    workers.step()
    for status in ("undelivered", "undelivered", "sent"):
        report(sandbox, status)
    ended = workers.finish(api, id)

    assert outcomes(ended) == [("email", "sent", None), ("sms", "sent", None)]
    assert sorted(m["provider"] for m in sandbox.messages()) == ["smtp", "twilio", "vonage"]


@pytest.mark.parametrize(
    ("backup", "status"), [("delivered", "delivered"), ("undelivered", "failed")]
)
def test_a_sign_up_code_is_kept_for_its_second_try(
    api, workers, sandbox, site_port, backup, status
):
    sandbox.switch("twilio", receipts="undelivered")
    sandbox.switch("vonage", receipts=backup)
    with serving_site(site_port):
        id = api.notify({"userId": "new"}, "login_code", CODE, to={"phone": new_phone()})
        ended = workers.finish(api, id)

    assert ended["status"] == status
    assert [m["provider"] for m in sandbox.messages()] == ["twilio", "vonage"]
    assert Notification.objects.get().data is None


def test_an_undelivered_order_is_not_sent_again(api, workers, sandbox):
    id = workers.finish(api, api.notify(api.user(), api.define(["sms"])))["notificationId"]
    report(sandbox, "undelivered")

    assert outcomes(workers.finish(api, id)) == [("sms", "failed", "undelivered")]


@pytest.mark.parametrize(("code", "reason"), [("30001", "throttled"), ("21703", "declined")])
def test_a_message_that_the_provider_dropped_goes_again(api, workers, sandbox, code, reason):
    sandbox.switch("vonage", receipts="none")
    type = api.define(["sms"], onUnknown="hold", retrySeconds=0.01)
    id = workers.finish(api, api.notify(api.user(), type))["notificationId"]
    report(sandbox, "failed", ErrorCode=code)
    assert outcomes(api.notification(id)) == [("sms", "pending", reason)]

    assert outcomes(workers.finish(api, id)) == [("sms", "sent", None)]
    assert len(sandbox.messages()) == 2
