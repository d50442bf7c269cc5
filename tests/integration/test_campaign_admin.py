from datetime import timedelta

import pytest
from django.contrib.admin.models import LogEntry
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from campaigns import models
from campaigns.admin import page_context
from notifier.models import NotificationType, Recipient
from tests.harness.api import in_seconds
from tests.harness.campaigns import Campaign, people
from tests.harness.staff import form_data, said, staff_client, text_of

LIST = "/admin/campaigns/campaign/"
FORM = {
    "token": "one",
    "name": "Sale",
    "channel": 3,
    "type": "marketing",
    "source": "all",
    "templates-0-locale": "en",
    "templates-0-sms-body": "Half price",
    "when": "now",
    "max_failure_percent": 25,
}


@pytest.fixture
def marketing():
    return staff_client("Marketing")


def queries_of(client, path):
    with CaptureQueriesContext(connection) as queries:
        assert client.get(path).status_code == 200
    return [query["sql"] for query in queries]


def test_the_form_saves_one_draft_however_often_it_is_sent(api, marketing):
    [known] = people(api, 1)
    form = FORM | {"source": "user_ids", "user_ids": f"{known}\r\n nobody \r\n"}
    form |= {"when": "local_time", "window_minutes": 1.5}
    form["local_time"] = f"{timezone.now() + timedelta(2):%Y-%m-%d}T02:30"

    responses = [marketing.post(f"{LIST}add/", form) for _ in range(2)]

    [draft] = api.get("/campaigns")
    draft = api.get(f"/campaigns/{draft['campaignId']}")
    assert (draft["localTime"], draft["windowSeconds"]) == (form["local_time"], 90)
    assert draft["templates"] == {"en": {"sms": {"body": "Half price"}}}
    assert draft["audience"]["userCount"] == 1
    assert "Ids of no user were left out (1): nobody" in said(responses[0])
    assert [entry.change_message for entry in LogEntry.objects.all()] == ["Created"]


def test_the_form_saves_a_whatsapp_campaign_and_saves_it_again(api, sandbox, marketing):
    parts = {"template": "sale", "language": "en_US", "parameters": "{{ user.id }}\r\n50%"}
    typed = {f"templates-0-whatsapp-{name}": value for name, value in parts.items()}
    form = form_data(marketing.get(f"{LIST}add/")) | typed | {"name": "Sale", "channel": 5}
    assert marketing.post(f"{LIST}add/", form).status_code == 302

    pk = models.Campaign.objects.get().pk
    page = marketing.get(f"{LIST}{pk}/edit/")
    assert "People unsubscribe from its category" in text_of(page)
    changed = form_data(page) | {"templates-0-whatsapp-button": "spring"}
    assert marketing.post(f"{LIST}{pk}/edit/", changed).status_code == 302
    stored = parts | {"parameters": ["{{ user.id }}", "50%"], "button": "spring"}
    assert api.get(f"/campaigns/{pk}")["templates"] == {"en": {"whatsapp": stored}}


def test_a_bad_form_names_its_field_and_saves_nothing(marketing):
    condition = {"source": "filter", "conditions-field": "timezone", "conditions-op": "eq"}
    for changes, field in [
        ({"name": "Al\0ex"}, "name"),
        ({"type": "login_code"}, "type"),
        ({"source": "list"}, "recipient_list"),
        ({"source": "user_ids", "user_ids": " , "}, "user_ids"),
        ({"source": "filter"}, "conditions"),
        (condition | {"conditions-value": "Mars"}, "conditions"),
        (condition | {"conditions-field": "a\0", "conditions-value": "b"}, "conditions"),
        ({"templates-0-sms-body": "{% if"}, "templates"),
        ({"templates-0-locale": "pt"}, "templates"),
        ({"when": "send_at"}, "send_at"),
        ({"when": "send_at", "send_at": "9999-12-31T23:59"}, "send_at"),
        ({"when": "local_time", "local_time": "2020-01-01T09:00"}, "local_time"),
        ({"expires_at": "2020-01-01T09:00"}, "expires_at"),
        ({"rate": "nan"}, "rate"),
    ]:
        response = marketing.post(f"{LIST}add/", FORM | changes)
        assert list(response.context["form"].errors) == [field], changes
    assert not models.Campaign.objects.exists()


def test_an_edit_keeps_what_was_left_alone(api, marketing):
    audience = {"filter": [{"field": "vip", "op": "eq", "value": True}]}
    campaign = Campaign(api, audience, "sms", sendAt=in_seconds(3601), windowSeconds=7)
    before = campaign.read()
    form = marketing.get(f"{LIST}{campaign.id}/edit/").context["form"]
    as_shown = {
        "source": "filter",
        "conditions-field": "vip",
        "conditions-op": "eq",
        "conditions-value": "true",
        "when": "send_at",
        "send_at": f"{form.initial['send_at']:%Y-%m-%dT%H:%M}",
        "window_minutes": form.initial["window_minutes"],
    }

    marketing.post(f"{LIST}{campaign.id}/edit/", FORM | as_shown)

    after = campaign.read()
    assert after.pop("actions")[0]["detail"] == "Changed name."
    assert after | {"actions": before["actions"]} == before | {"name": "Sale"}


def test_a_copy_starts_from_the_same_wording_and_audience(api, marketing):
    shoppers = people(api, 1)
    campaign = Campaign(api, shoppers, sendAt=in_seconds(60))
    initial = marketing.get(f"{LIST}{campaign.id}/copy/").context["form"].initial
    assert (initial["name"], initial["when"]) == ("Copy of Spring sale", "now")
    assert (initial["user_ids"], initial["templates"]) == (
        shoppers[0],
        campaign.created["templates"],
    )


def test_the_list_pauses_resumes_and_cancels_and_records_who(api, sandbox, marketing):
    campaigns = [Campaign(api, people(api, 1)).start() for _ in range(2)]
    for action, state in [("pause", "paused"), ("resume", "running"), ("cancel", "cancelled")]:
        marketing.post(LIST, {"action": action, "_selected_action": [c.id for c in campaigns]})
        for document in map(Campaign.read, campaigns):
            assert (document["state"], document["actions"][0]["by"]) == (
                state,
                marketing.user.username,
            )


def test_resume_does_not_approve_a_first_wave_unasked(api, workers, marketing):
    campaign = Campaign(api, people(api, 3), firstWave=1).start()
    campaign.reaches("paused", workers)

    marketing.post(f"{LIST}{campaign.id}/resume/")
    assert campaign.read()["state"] == "paused"
    assert "remaining 2 people" in marketing.get(f"{LIST}{campaign.id}/approve/").text
    marketing.post(f"{LIST}{campaign.id}/approve/")
    assert campaign.read()["state"] == "running"


def test_the_confirmation_is_refused_for_wording_that_fails(api, sandbox, marketing):
    campaign = Campaign(api, people(api, 1), body="Hi {{ user.first_name }}")
    [message] = said(marketing.get(f"{LIST}{campaign.id}/start/"))
    assert "`user.first_name` is missing" in message


def test_a_test_send_reaches_the_tester(api, sandbox, workers, marketing):
    [tester] = people(api, 1)
    path = f"{LIST}{Campaign(api, {'all': True}).id}/test/"
    assert "No user has the id nobody" in marketing.post(path, {"user_ids": "nobody"}).text
    marketing.post(path, {"user_ids": tester})
    assert [message["to"] for message in workers.run_until(sandbox.messages)] == [tester]


def test_what_people_typed_stays_text_on_the_pages(api, sandbox, marketing):
    markup = "<img src=x>"
    people(api, 1, nick=markup)
    audience = {"filter": [{"field": "nick", "op": "eq", "value": markup}]}
    campaign = Campaign(api, audience, body="{{ user.nick }}", name=markup)
    pages = ["change/", f"change/?as={markup}%00", "edit/", "start/"]
    for path in ["/admin/", LIST, *(f"{LIST}{campaign.id}/{page}" for page in pages)]:
        html = marketing.get(path).text
        assert markup not in html, path
        assert "&lt;img src=x&gt;" in html, path


def test_pages_make_a_fixed_number_of_queries_and_never_read_deliveries(api, workers, marketing):
    def page_queries(size):
        campaign = Campaign(api, people(api, size)).start()
        campaign.reaches("finished", workers)
        Campaign(api, people(api, size), sendAt=in_seconds(3600)).start()
        draft = Campaign(api, {"all": True}, "sms")
        pages = [f"{campaign.id}/change/", f"{draft.id}/change/", f"{draft.id}/start/", "add/", ""]
        paths = ["/admin/", *(LIST + page for page in pages)]
        # The first visit fills caches.
        return [(queries_of(marketing, path), queries_of(marketing, path))[1] for path in paths]

    for few, many in zip(page_queries(1), page_queries(50), strict=True):
        # The provider accounts are read again every half second.
        few, many = ([q for q in page if "notifier_account" not in q] for page in (few, many))
        assert 0 < len(few) == len(many) <= 30
        assert not any("notifier_delivery" in query for query in many)


def test_marketing_can_pause_a_bulk_type_and_no_other(marketing):
    for type in NotificationType.objects.filter(key__in=["weekly_digest", "login_code"]):
        marketing.post(f"/admin/campaigns/bulktype/{type.pk}/pause/")
    assert [type.key for type in NotificationType.objects.filter(paused=True)] == ["weekly_digest"]
    assert "Resume" in marketing.get("/admin/campaigns/bulktype/").text


def test_support_is_told_why_a_campaign_has_not_come(api, sandbox):
    inside, outside = people(api, 2)
    campaign = Campaign(api, [inside], sendAt=in_seconds(3600))
    support = staff_client("Support")

    def answer(user_id):
        person = Recipient.objects.get(user_id=user_id)
        return support.get(f"/admin/notifier/recipient/{person.pk}/change/?why={campaign.id}").text

    assert "It is still a draft." in answer(inside)
    campaign.start()
    assert "It is due for them on" in answer(inside)
    assert "They are not among the user ids that it names." in answer(outside)
    campaign.do("cancel")
    assert "with nothing sent." in answer(inside)


@pytest.mark.parametrize("group", ["Support", "On-call"])
def test_other_groups_are_refused(api, group):
    campaign, client = Campaign(api, {"all": True}), staff_client(group)
    own = ["change", "edit", "copy", "start", "pause", "resume", "approve", "cancel", "test"]
    for page in ["", "add/", "reach/", *(f"{campaign.id}/{name}/" for name in own)]:
        assert client.post(LIST + page, FORM).status_code == 403, page
    assert campaign.read()["state"] == "draft"


def test_the_chart_adds_up_to_what_was_sent_and_shows_a_pause():
    start = timezone.now()
    points = [(0, 0), (95, 950), (200, 950), (290, 2000)]
    drawn = page_context._chart(
        [models.Reading(at=start + timedelta(seconds=s), sent=n) for s, n in points]
    )
    assert (drawn.seconds_each, sum(bar.sent for bar in drawn.bars)) == (5, 2000)
    assert {bar.sent for bar in drawn.bars[19:40]} == {0}
