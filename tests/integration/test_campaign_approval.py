"""A large campaign needs a second person, and every way to sending runs the checks of Start."""

from datetime import timedelta

import pytest
from django.db.models.functions import Now
from django.utils import timezone

from campaigns import models
from campaigns.targeting import selection
from notifier.admin import stalls
from notifier.fanout import planning
from notifier.models import Notification, NotificationType, Recipient
from tests.harness.api import in_seconds
from tests.harness.campaigns import Campaign, once_each, people, received, wording
from tests.harness.staff import Tab, said, staff_client, text_of

LIST = "/admin/campaigns/campaign/"
BODY = "templates-0-push-body"
MERGE_TAG = "looks like another tool's merge tag"


@pytest.fixture
def writer(sandbox, monkeypatch):
    # The workers' steps run inside the test, and leave no heartbeat.
    monkeypatch.setattr(stalls.heartbeats, "workers", lambda queue: {"worker": 2})
    return staff_client("Marketing")


@pytest.fixture
def colleague(settings):
    settings.NOTIFIER_APPROVAL_ABOVE = 3
    return staff_client("Marketing")


def reason(campaign):
    return campaign.read()["pauseReason"]


def approve(client, campaign):
    return said(Tab(client, campaign, "approve-sending").submit())


def failed_first_wave(api, sandbox, workers, size):
    """A campaign that waits after a first wave of two, both of whom failed."""
    NotificationType.objects.update(max_attempts=1)
    sandbox.switch("fcm", fault="error", faultCalls=2)
    campaign = Campaign(api, people(api, size), firstWave=2).start()
    assert campaign.reaches("paused", workers)["counts"]["failed"] == 2
    return campaign


def test_a_large_campaign_waits_for_someone_else(api, sandbox, workers, writer, colleague):
    shoppers = people(api, 4)
    assert Campaign(api, shoppers[:3], sendAt=in_seconds(3600)).do("start")["state"] == "scheduled"
    campaign = Campaign(api, shoppers)
    start = Tab(writer, campaign, "start")
    assert "over 3 people, so a second member of staff must approve it" in start.text
    start.submit()

    assert "Approve sending" not in Tab(writer, campaign, "change").text
    assert "someone else must approve" in approve(writer, campaign)[-1]
    assert campaign.attempt("resume").json()["code"] == "needs_approval"
    writer.post(f"{LIST}{campaign.id}/resume/")
    workers.step()
    assert (reason(campaign), received(sandbox)) == ("approval", {})

    assert "Approve sending" in text_of(colleague.get(LIST))
    approve(colleague, campaign)
    actions = campaign.reaches("finished", workers)["actions"]
    assert received(sandbox) == once_each(shoppers)
    assert [(each["action"], each["by"]) for each in actions[1:4]] == [
        ("approved", colleague.user.username),
        ("paused", "Notifier"),
        ("started", writer.user.username),
    ]


def test_any_edit_but_a_new_name_withdraws_the_approval(api, writer, colleague):
    shoppers = people(api, 5)
    campaign = Campaign(api, shoppers, sendAt=in_seconds(3600)).start()
    for change in [
        {"audience": {"all": True}},
        {"templates": {"en": wording("push", "A third off")}},
        {"sendAt": in_seconds(7200)},
    ]:
        approve(colleague, campaign)
        assert campaign.edit(name=str(change))["state"] == "scheduled"
        assert campaign.edit(**change)["pauseReason"] == "approval"

    question, form = Tab(writer, campaign, "approve-sending"), Tab(colleague, campaign, "edit")
    form.submit(**{BODY: "Free"})
    assert "must approve it" in form.text
    form.submit()
    question.submit()
    assert "was A third off , now Free" in question.text
    assert "someone else must approve" in approve(colleague, campaign)[-1]

    assert campaign.edit(audience={"userIds": shoppers[:3]})["pauseReason"] == "manual"
    assert campaign.do("resume")["state"] == "scheduled"


def test_the_api_does_not_free_a_writer_to_approve_their_own_work(api, writer, colleague):
    campaign = Campaign(api, people(api, 4), sendAt=in_seconds(3600))
    Tab(writer, campaign, "edit").submit(**{BODY: "Free"})
    campaign.start().edit(rate=5)

    assert "someone else must approve" in approve(writer, campaign)[-1]
    approve(colleague, campaign)
    assert campaign.read()["state"] == "scheduled"


def test_the_page_says_when_people_are_held_for_the_night(api, workers, writer):
    (asleep,), now, hour = people(api, 1), timezone.now(), timedelta(hours=1)
    hours = {"start": f"{now - hour:%H:%M}", "end": f"{now + hour:%H:%M}"}
    api.call("PUT", f"/users/{asleep}", {"quietHours": hours})
    campaign = Campaign(api, [asleep]).start()

    workers.run_until(lambda: "held back, as by quiet" in Tab(writer, campaign, "change").text)
    assert f"at {hours['end']}" in Tab(writer, campaign, "change").text


def test_a_list_that_grows_before_its_time_sends_nothing(api, sandbox, workers, colleague):
    shoppers = people(api, 5)
    api.call("PUT", "/lists/vip", {"userIds": shoppers[:1]})
    campaign = Campaign(api, {"listId": "vip"}, sendAt=in_seconds(3600)).start()
    for size, cause in [(4, "It goes to over 3 people"), (5, "Its audience has grown past the 4")]:
        api.call("PUT", "/lists/vip", {"userIds": shoppers[:size]})
        models.Wave.objects.update(starts_at=Now())
        workers.step()
        assert campaign.read()["pauseDetail"].startswith(cause)
        assert campaign.counts["audience"] == size
        assert not Notification.objects.exists()
        approve(colleague, campaign)

    campaign.reaches("finished", workers)
    assert received(sandbox) == once_each(shoppers)


def test_an_audience_that_outgrows_its_estimate_is_stopped(api, workers, colleague, monkeypatch):
    monkeypatch.setattr(planning, "CHUNK_SIZE", 1)
    people(api, 1)
    campaign = Campaign(api, {"all": True}, rate=0.01).start()
    people(api, 9)

    document = campaign.reaches("paused", workers)

    assert (document["pauseReason"], document["counts"]["audience"]) == ("approval", 10)
    assert document["counts"]["sent"] <= 1


def test_a_size_that_the_sample_cannot_tell_is_unknown_and_needs_approval(
    api, sandbox, workers, colleague, monkeypatch
):
    monkeypatch.setattr(selection, "EXACT_UP_TO", 5)
    people(api, 8)
    winners = people(api, 2, tier="gold")
    campaign = Campaign(api, {"filter": [{"field": "tier", "op": "eq", "value": "gold"}]})

    assert campaign.do("preview")["estimate"]["probablyUnder"] >= 2
    assert "Unknown In the audience" in Tab(colleague, campaign, "change").text
    assert campaign.do("start")["pauseDetail"].startswith("Its size is unknown")
    approve(colleague, campaign)
    campaign.reaches("finished", workers)
    assert received(sandbox) == once_each(winners)


@pytest.mark.parametrize("action", ["resume", "retry-failed"])
def test_new_wording_in_mid_send_goes_only_once_approved(api, sandbox, workers, request, action):
    campaign = failed_first_wave(api, sandbox, workers, 4)
    colleague = request.getfixturevalue("colleague")
    campaign.edit(templates={"en": wording("push", "A third off")})

    assert campaign.do(action)["pauseReason"] == "approval"
    workers.step()
    assert received(sandbox) == {}

    approve(colleague, campaign)
    workers.run_until(lambda: campaign.counts.get("sent") == 2)


def test_a_first_waves_failures_go_now_and_the_rest_still_wait(api, sandbox, workers, writer):
    campaign = failed_first_wave(api, sandbox, workers, 5)

    assert said(Tab(writer, campaign, "retry-failed").submit()) == ["The campaign is running."]

    assert campaign.reaches("paused", workers)["pauseReason"] == "first_wave"
    assert campaign.counts == {"audience": 5, "sent": 2, "pending": 3}


def test_a_retry_is_not_offered_after_the_deadline(api, sandbox, workers, writer):
    campaign = failed_first_wave(api, sandbox, workers, 3)
    assert "Retry the failed" in Tab(writer, campaign, "change").text

    Notification.objects.update(expires_at=Now())

    assert "Retry the failed" not in Tab(writer, campaign, "change").text
    assert "deadline has passed" in said(Tab(writer, campaign, "retry-failed").response)[0]


def test_what_start_refuses_is_refused_on_every_other_way(api, sandbox, workers):
    campaign = failed_first_wave(api, sandbox, workers, 3)
    Recipient.objects.update(attributes={"name": "Al"})
    campaign.edit(templates={"en": wording("push", "{{ user.name }}")})
    Recipient.objects.update(attributes={})

    answers = [campaign.attempt("resume"), campaign.attempt("retry-failed")]
    answers.append(api.request("PATCH", campaign.path, {"rate": 5}))

    assert [answer.json()["code"] for answer in answers] == ["template_error"] * 3
    assert campaign.counts == {"audience": 3, "failed": 2, "pending": 1}


def test_a_merge_tag_is_asked_about_on_every_way(api, sandbox, workers, writer):
    waiting = failed_first_wave(api, sandbox, workers, 3)
    scheduled = Campaign(api, {"all": True}, sendAt=in_seconds(3600)).start()
    for campaign in (waiting, scheduled):
        form = Tab(writer, campaign, "edit")
        form.submit(**{BODY: "Hello *|FNAME|*"})
        assert MERGE_TAG in form.text
        assert form.submit().status_code == 302
    assert MERGE_TAG in Tab(writer, waiting, "approve").text
    assert MERGE_TAG in Tab(writer, waiting, "retry-failed").text

    scheduled.do("pause")
    action = {"action": "resume", "index": 0, "_selected_action": scheduled.id}
    assert "has a warning" in said(writer.post(LIST, action))[-1]
    resume = Tab(writer, scheduled, "change")
    resume.path = f"{LIST}{scheduled.id}/resume/"
    resume.submit()
    assert MERGE_TAG in resume.text
    assert scheduled.read()["state"] == "paused"
    resume.submit()
    assert scheduled.read()["state"] == "scheduled"
