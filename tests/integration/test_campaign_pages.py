"""Marketing's pages with a second tab open, a changing audience, and a provider that is away."""

from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from campaigns import models
from campaigns.sending import progress
from notifier import accounts
from notifier.admin import stalls
from notifier.fanout import planning
from notifier.models import Account, Fanout
from notifier.models.uploads import Upload
from tests.harness.api import in_seconds
from tests.harness.campaigns import Campaign, once_each, people, received, wording
from tests.harness.staff import Tab, form_data, said, staff_client, text_of

LIST = "/admin/campaigns/campaign/"
BODY = "templates-0-push-body"


@pytest.fixture
def marketing(sandbox, monkeypatch):
    # The workers' steps run inside the test, and leave no heartbeat.
    monkeypatch.setattr(stalls.heartbeats, "workers", lambda queue: {"worker": 2})
    return staff_client("Marketing")


def set_list(api, key, user_ids):
    api.call("PUT", f"/lists/{key}", {"userIds": user_ids})
    return models.RecipientList.objects.get(key=key).pk


def on_the_clock(**ahead):
    return f"{timezone.now() + timedelta(**ahead):%Y-%m-%dT%H:%M}"


def body_of(campaign):
    return campaign.read()["templates"]["en"]["push"]["body"]


def test_the_older_of_two_forms_shows_what_changed_and_keeps_what_was_typed(api, marketing):
    staff = set_list(api, "staff", people(api, 1))
    campaign = Campaign(api, {"all": True})
    older, newer = Tab(marketing, campaign, "edit"), Tab(marketing, campaign, "edit")
    newer.submit(excluded_lists=[staff], **{BODY: "A third off"})

    older.submit(name="Mine")

    assert "was Half price , now A third off" in older.text
    assert "Leave out these lists: was empty, now staff" in older.text
    assert form_data(older.response)["name"] == "Mine"
    assert (campaign.read()["name"], body_of(campaign)) == ("Spring sale", "A third off")
    assert older.submit().status_code == 302
    assert campaign.read()["name"] == "Mine"


@pytest.mark.parametrize("paused_again", [False, True])
def test_an_edit_from_before_the_start_is_refused_with_what_was_typed(api, marketing, paused_again):
    staff = set_list(api, "staff", people(api, 1))
    campaign = Campaign(api, {"all": True})
    tab = Tab(marketing, campaign, "edit")
    campaign.start()
    if paused_again:
        campaign.do("pause")

    tab.submit(excluded_lists=[staff], **{BODY: "A third off"})
    tab.submit()

    assert "cannot change" in tab.response.context["form"].errors["excluded_lists"][0]
    kept = form_data(tab.response)
    assert (kept["excluded_lists"], kept[BODY]) == ([str(staff)], "A third off")
    assert body_of(campaign) == "Half price"
    campaign.do("pause")
    assert said(tab.submit(excluded_lists=[])) == ["Saved."]
    assert body_of(campaign) == "A third off"


def test_an_edit_from_before_a_resume_waits_for_the_next_pause(api, marketing):
    campaign = Campaign(api, people(api, 1)).start()
    campaign.do("pause")
    tab = Tab(marketing, campaign, "edit")
    campaign.do("resume")

    tab.submit(rate=5, **{BODY: "A third off"})

    assert "pause it in a new tab" in tab.text
    assert (body_of(campaign), campaign.read()["rate"]) == ("Half price", None)
    campaign.do("pause")
    tab.submit()
    assert (body_of(campaign), campaign.read()["rate"]) == ("A third off", 5)


def test_a_form_that_nobody_touched_does_not_claim_to_be_saved(api, marketing):
    tab = Tab(marketing, Campaign(api, {"all": True}), "edit")
    assert said(tab.submit()) == ["Nothing was changed."]


def test_start_asks_again_if_the_audience_or_anything_else_has_changed(api, marketing):
    shoppers = people(api, 300)
    set_list(api, "buyers", shoppers[:2])
    campaign = Campaign(api, {"listId": "buyers"})
    tab = Tab(marketing, campaign, "start")
    assert "2 Reachable" in tab.text

    set_list(api, "buyers", shoppers)
    tab.submit()
    assert "People: was 2 , now 300" in tab.text
    campaign.edit(rate=5)
    tab.submit()
    assert "People a second: was empty, now 5" in tab.text

    assert campaign.read()["state"] == "draft"
    assert said(tab.submit()) == ["The campaign is running."]


def test_approve_shows_how_many_will_really_get_it(api, sandbox, workers, marketing):
    shoppers = people(api, 40)
    set_list(api, "buyers", shoppers[:10])
    campaign = Campaign(api, {"listId": "buyers"}, firstWave=3).start()
    campaign.reaches("paused", workers)
    tab = Tab(marketing, campaign, "approve")
    assert "remaining 7 people" in tab.text

    set_list(api, "buyers", shoppers)
    tab.submit()

    assert "remaining 37 people" in tab.text
    assert campaign.read()["state"] == "paused"
    tab.submit()
    campaign.reaches("finished", workers)
    assert received(sandbox) == once_each(shoppers)


def test_an_old_approval_does_not_resume_a_later_pause(api, workers, marketing):
    campaign = Campaign(api, people(api, 3), firstWave=1).start()
    campaign.reaches("paused", workers)
    tab = Tab(marketing, campaign, "approve")
    campaign.do("resume")
    campaign.do("pause")

    assert said(tab.submit()) == ["Nothing awaits approval: the campaign is paused."]
    assert campaign.read()["state"] == "paused"


def test_start_warns_of_whatever_defeats_the_plan(api, marketing):
    everyone = people(api, 1, timezone="Asia/Tokyo") + people(api, 1, timezone="America/Lima")
    tomorrow = {"localTime": on_the_clock(days=1)}
    for plan, warning in [
        ({"sendAt": in_seconds(-3600)}, "has passed, so it goes out at once"),
        ({"localTime": on_the_clock()}, "passed in Asia/Tokyo, so people there get it at once"),
        (
            tomorrow | {"expiresAt": in_seconds(86_400)},
            "in America/Lima, so people there get nothing",
        ),
        ({"rate": 0.01, "expiresAt": in_seconds(150)}, "cannot finish by the deadline"),
        ({"windowSeconds": 7200, "expiresAt": in_seconds(3600)}, "cannot finish by the deadline"),
        ({"firstWave": 2}, "nothing will wait for approval"),
    ]:
        assert warning in Tab(marketing, Campaign(api, everyone, **plan), "start").text, plan
    sound = Campaign(api, everyone, expiresAt=in_seconds(2 * 86_400), firstWave=1, **tomorrow)
    assert "n-note" not in Tab(marketing, sound, "start").response.context["question"]


@pytest.mark.parametrize(
    ("typed", "warning"),
    [
        ({"when": "now"}, "goes out at once when you save"),
        ({"send_at": "2020-01-01T09:00"}, "has passed, so it goes out at once"),
        ({"source": "all"}, "It will now go to 3 people."),
    ],
)
def test_an_edit_of_a_scheduled_campaign_asks_first(api, marketing, typed, warning):
    campaign = Campaign(api, people(api, 3)[:1], sendAt=in_seconds(86_400)).start()
    before = campaign.read()
    tab = Tab(marketing, campaign, "edit")

    tab.submit(**typed)

    assert warning in tab.text
    assert campaign.read() == before
    assert said(tab.submit()) == ["Saved."]
    assert campaign.read()["actions"][0]["action"] == "edited"


@pytest.mark.parametrize(
    "cause", ["The account android is disabled.", "The type marketing is paused."]
)
def test_a_stalled_campaign_and_its_test_name_the_cause(api, marketing, cause):
    [tester] = people(api, 1)
    campaign = Campaign(api, [tester]).start()
    assert "held up" not in Tab(marketing, campaign, "change").text
    if "account" in cause:
        accounts.current()
        Account.objects.update(disabled=True)
        accounts.forget()
    else:
        api.call("POST", "/types/marketing/pause")

    assert cause in Tab(marketing, campaign, "change").text
    assert "Running, but held up" in text_of(marketing.get(LIST))
    [answer] = said(Tab(marketing, campaign, "test").submit(user_ids=tester))
    assert answer.startswith("The test is waiting.")
    assert cause in answer


def test_a_test_is_not_said_to_be_on_its_way_to_someone_who_will_not_get_it(api, marketing):
    willing, unwilling = people(api, 2)
    api.prefer({"userId": unwilling}, "marketing", "push", False)
    campaign = Campaign(api, {"all": True})
    for user_ids, answer in [
        (willing, "The test is on its way."),
        (unwilling, "Nobody will get the test: Unsubscribed, or not opted in."),
        (
            f"{willing},{unwilling}",
            "The test is on its way. 1 of the 2 will not get it: Unsubscribed, or not opted in.",
        ),
    ]:
        assert said(Tab(marketing, campaign, "test").submit(user_ids=user_ids)) == [answer]


def test_replacing_or_deleting_a_list_says_which_campaigns_use_it(api, marketing):
    [shopper] = people(api, 1)
    buyers = set_list(api, "buyers", [shopper])
    Campaign(api, {"listId": "buyers"}, sendAt=in_seconds(3600)).start()
    Campaign(api, {"all": True, "excludeListIds": ["buyers"]}, name="Win back")
    users = "“Spring sale” (scheduled) sends to it. “Win back” (draft) leaves it out."
    lists = "/admin/campaigns/recipientlist/"

    def upload(page, **typed):
        file = SimpleUploadedFile("buyers.csv", f"userId\n{shopper}\n".encode())
        return marketing.post(f"{lists}add/", form_data(page) | typed | {"file": file})

    asked = upload(marketing.get(f"{lists}add/"), target="buyers", replace="on")
    assert users in text_of(asked)
    assert not Upload.objects.exists()
    assert upload(asked).status_code == 302
    from_its_page = marketing.get(f"{lists}add/?target=buyers&replace=on")
    assert users in text_of(from_its_page)
    assert upload(from_its_page).status_code == 302
    assert users in text_of(marketing.get(f"{lists}{buyers}/change/"))
    assert users in said(marketing.get(f"{lists}{buyers}/remove/"))[0]


def test_planning_that_ends_between_two_reads_does_not_double_the_audience(
    api, sandbox, monkeypatch
):
    Campaign(api, people(api, 5), firstWave=2).start()
    unplanned = Fanout.objects.in_bulk()
    planning.plan(*unplanned)
    monkeypatch.setattr(progress, "_fanouts", lambda waves: unplanned)
    campaign = models.Campaign.objects.get()

    assert progress.counts(campaign).audience == 5
    assert progress.at_a_glance([campaign])[campaign.pk].audience == 5
    assert [wave.audience for wave in progress.of_waves(campaign)] == [5]


def test_the_page_shows_what_was_sent_and_not_what_was_only_written(api, workers, marketing):
    campaign = Campaign(api, people(api, 2), body="First words", firstWave=1).start()
    campaign.reaches("paused", workers)

    def reword(body):
        campaign.edit(templates={"en": wording("push", body)})
        previews = Tab(marketing, campaign, "change").response.context["previews"]
        return [(each["content"].body, each["remark"][:12]) for each in previews]

    reword("A slip")
    assert reword("Second words") == [
        ("Second words", "Nobody has h"),
        ("First words", "In use until"),
    ]
    campaign.do("resume")
    campaign.reaches("finished", workers)
    assert "Nobody has had" not in Tab(marketing, campaign, "change").text

    assert [body for body, _ in reword("Too late")] == ["Second words", "First words"]
    assert "nobody got the new one" in Tab(marketing, campaign, "change").text


def test_a_campaign_that_reached_nobody_is_not_plainly_finished(api, workers, marketing):
    campaign = Campaign(api, [api.user(phone=None)["userId"]], "sms").start()
    campaign.reaches("finished", workers)
    assert "Finished, with none sent" in text_of(marketing.get(LIST))


def test_approve_leaves_the_holdout_out_of_its_number(api, sandbox, workers, marketing):
    campaign = Campaign(api, people(api, 30), firstWave=4, holdoutPercent=50).start()
    before = campaign.reaches("paused", workers)["counts"]
    tab = Tab(marketing, campaign, "approve")
    question = tab.text

    tab.submit()

    sent = campaign.reaches("finished", workers)["counts"]["sent"] - before["sent"]
    assert f"remaining {sent} people. Another {26 - sent} are in the holdout" in question


def test_a_second_click_sends_no_second_test(api, marketing):
    [tester] = people(api, 1)
    campaign = Campaign(api, [tester])
    tab = Tab(marketing, campaign, "test")
    answer = tab.inputs | {"user_ids": tester}

    first, second = (marketing.post(tab.path, answer) for _ in range(2))

    assert (first.status_code, "Nothing was done" in text_of(second)) == (302, True)
    assert [each["action"] for each in campaign.read()["actions"]] == ["tested", "created"]


def test_the_live_preview_has_the_chosen_lists_columns(api, marketing):
    rows = f"userId,prize\n{people(api, 1)[0]},A bicycle\n"
    api.call("PUT", "/lists/winners", raw=rows, content_type="text/csv")
    chosen = {"source": "list", "recipient_list": models.RecipientList.objects.get().pk}

    def preview(body):
        typed = {"block": "templates-0", "templates-0-sms-body": body}
        return marketing.post("/admin/preview/", chosen | typed).json()["sms"]

    assert "fails" not in preview("You won {{ row.prize }}")
    assert "bicycle" not in preview("You won {{ row.prize }}")
    assert "A send without it fails" in preview("You won {{ row.price }}")


def test_the_list_says_when_each_goes_and_what_is_coming_up_by_day(api, marketing):
    later = timezone.localtime() + timedelta(3)
    plans = {
        "Late": {"sendAt": f"{later:%Y-%m-%d}T18:00:00Z"},
        "Local": {"localTime": f"{later:%Y-%m-%d}T09:00"},
        "Now": {},
    }
    for name, plan in plans.items():
        Campaign(api, people(api, 1), name=name, **plan).start()
    Campaign(api, {"all": True}, name="Undated")
    Campaign(api, {"all": True}, name="Dropped", **plans["Late"]).do("cancel")

    listed = marketing.get(LIST, {"o": 3})
    days = marketing.get(f"{LIST}upcoming/").context["days"]

    assert [each.name for each in listed.context["cl"].result_list][:2] == ["Now", "Local"]
    assert f"Late Scheduled {later.day} {later:%b %Y} 18:00 UTC" in text_of(listed)
    assert "09:00, in each person's zone" in text_of(listed)
    assert [(day, [row["campaign"].name for row in rows]) for day, rows in days.items()] == [
        (timezone.localdate(), ["Now"]),
        (later.date(), ["Local", "Late"]),
    ]
    assert staff_client("Support").get(f"{LIST}upcoming/").status_code == 403
