"""What support's buttons on a person's page ask, do and hand over."""

import pytest

from notifier.models import Notification
from notifier.people import recipients
from tests.harness.api import in_seconds
from tests.harness.campaigns import Campaign
from tests.harness.staff import form_data, said, staff_client, text_of


@pytest.fixture
def support():
    return staff_client("Support")


def url_of(user, view):
    return f"/admin/notifier/recipient/{recipients.get(user['userId']).pk}/{view}/"


def latest(view):
    return f"/admin/notifier/notification/{Notification.objects.latest('pk').pk}/{view}/"


def test_turning_a_preference_on_asks_how_consent_was_given(api, support):
    user, choice = api.user(), {"type": "marketing", "channel": "0"}
    url, path = url_of(user, "prefer"), f"/users/{user['userId']}"
    assert support.post(url, choice | {"enabled": "false"}).status_code == 302

    asked = support.post(url, choice | {"enabled": "true"})

    assert "needs their consent" in text_of(asked)
    assert len(api.get(path)["preferenceChanges"]) == 1
    support.post(url, form_data(asked) | {"why": "Ticket 12"})
    change = api.get(path)["preferenceChanges"][0]
    assert (change["enabled"], change["evidence"]) == (True, {"reason": "Ticket 12"})


def test_a_waiting_notification_can_be_cancelled_once(api, sandbox, workers, support):
    user = api.user()
    waiting = api.notify(user, api.define(), sendAt=in_seconds(3600))
    url = latest("cancel")
    assert url in support.get(url_of(user, "change")).content.decode()

    support.post(url, form_data(support.get(url)) | {"why": "Ticket 12"})

    assert workers.finish(api, waiting)["status"] == "cancelled"
    assert sandbox.messages() == []
    assert url not in support.get(url_of(user, "change")).content.decode()
    assert "Nothing of it is waiting" in text_of(support.post(url, {"why": "Again"}))


def test_a_copy_goes_although_the_original_used_up_the_cap(api, sandbox, workers, support):
    user, key = api.user(), api.define(["email"], cap={"count": 1, "perSeconds": 3600})
    workers.finish(api, api.notify(user, key))

    answer = support.post(latest("resend"), {"seen": 0, "to": "new@example.com", "why": "Bounced"})

    assert said(answer)[0].startswith(f"A copy of {key} is queued.")
    workers.run_until(lambda: not Notification.objects.filter(finished_at=None).exists())
    assert sorted(mail["to"] for mail in sandbox.messages()) == sorted(
        [user["email"], "new@example.com"]
    )
    assert workers.finish(api, api.notify(user, key))["status"] == "skipped"


def test_an_export_has_staffs_notes_providers_answers_addresses_and_keys(
    api, sandbox, workers, support
):
    user = api.user()
    sandbox.switch("smtp", fault="error", faultCalls=1)
    workers.finish(api, api.notify(user, api.define(["email"], maxAttempts=1)))
    key = Notification.objects.get().idempotency_key
    api.notify(user, "login_code", {"code": "731905"}, idempotencyKey="code-731905")
    campaign = Campaign(api, [user["userId"]])
    support.post(url_of(user, "prefer"), {"type": "marketing", "channel": 0, "why": "They rang"})

    answer = support.post(url_of(user, "export"))

    export = answer.json()
    mail, [note] = export["notifications"][1], export["staffActions"]
    assert (mail["idempotencyKey"], mail["deliveries"][0]["to"]) == (key, user["email"])
    assert [(step["status"], bool(step["detail"])) for step in mail["steps"]] == [("failed", True)]
    assert (note["by"], note["action"][-17:]) == (support.user.username, "Reason: They rang")
    assert export["campaigns"] == [campaign.id]
    assert "731905" not in answer.content.decode()
