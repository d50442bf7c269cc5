"""Texts that people send back."""

from datetime import timedelta

import pytest
from django.utils import timezone

from notifier import cleanup
from notifier.models import Recipient, Reply
from tests.harness.api import outcomes
from tests.harness.providers import twilio_calls, use_providers
from tests.harness.staff import staff_client, text_of


def reply(sandbox, number, text, id, **more):
    form = {"From": number, "Body": text, "SmsStatus": "received", "MessageSid": id}
    assert twilio_calls(sandbox, form | more).status_code == 200


def test_a_stop_holds_though_an_earlier_start_is_repeated(api, workers, sandbox):
    user = api.user()
    for text, id in [("START", "SM1"), ("STOP please", "SM2"), ("START", "SM1")]:
        reply(sandbox, user["phone"], text, id)

    sent = workers.finish(api, api.notify(user, api.define(["sms"], priority="bulk")))
    assert outcomes(sent) == [("sms", "skipped", "suppressed")]
    assert [r["effect"] for r in api.get(f"/users/{user['userId']}")["replies"]] == [
        "stop",
        "start",
    ]


@pytest.mark.parametrize(
    ("sender", "more"),
    [("+18885550100", {}), ("MG1", {"To": "+18885550100", "OptOutType": "START"})],
)
def test_yes_to_a_toll_free_number_leaves_the_stop(api, sandbox, sender, more):
    use_providers(sandbox, {"sms-main": {"sender": sender}})
    user = api.user()
    reply(sandbox, user["phone"], "STOP", "SM1")

    reply(sandbox, user["phone"], "YES", "SM2", **more)
    assert len(api.get(f"/users/{user['userId']}")["suppressions"]) == 1
    reply(sandbox, user["phone"], "UNSTOP", "SM3", **more)
    assert api.get(f"/users/{user['userId']}")["suppressions"] == []


def test_support_reads_any_other_reply_until_its_sender_is_erased(api, sandbox):
    user, support = api.user(), staff_client("Support")
    reply(sandbox, user["phone"], "Cancel my <b>order</b>\0", "SM1")
    reply(sandbox, "+12025550199", "Who is this?", "SM2")

    person = support.get(f"/admin/notifier/recipient/{Recipient.objects.get().pk}/change/")
    assert "Cancel my <b>order</b>" in text_of(person)
    found = text_of(support.get("/admin/notifier/reply/", {"q": "(202) 555-0199"}))
    assert ("Who is this?" in found, "Cancel my" in found) == (True, False)
    assert api.get(f"/users/{user['userId']}")["suppressions"] == []

    api.call("DELETE", f"/users/{user['userId']}")
    assert cleanup.run()
    assert Reply.objects.get().text == "Who is this?"
    Reply.objects.update(created_at=timezone.now() - timedelta(days=100))
    assert cleanup.run()
    assert not Reply.objects.exists()
