"""Conditions on time, events and clicks, and the segments that save them."""

from datetime import UTC, datetime, timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth.models import Permission

from campaigns import models
from campaigns.admin import conditions_field
from campaigns.targeting import conditions
from campaigns.targeting.selection import Selection
from notifier.models import Engagement, LastClick, Recipient
from tests.harness.api import in_seconds
from tests.harness.campaigns import Campaign, once_each, people, received
from tests.harness.staff import Tab, form_data, staff_client, text_of
from tests.integration.test_campaign_conditions import chosen_by, selected, typed, where
from tests.integration.test_support_answers import answers

DAY = 86_400
PAGES = "/admin/campaigns/segment/"


def born(zone="", **dates):
    for user_id, value in dates.items():
        Recipient.objects.create(user_id=user_id, timezone=zone, attributes={"born": value})


def meeting(op, value=None, start=None):
    keys = Selection(filter=[conditions.clean("born", op, value)], start=start).keys(0, 2**63 - 1)
    return "".join(sorted(Recipient.objects.filter(pk__in=keys).values_list("user_id", flat=True)))


def save(api, key, plan):
    return api.call("PUT", f"/segments/{key}", {"filter": [where("plan", "eq", plan)]})


def test_events_are_judged_by_their_last_time(api):
    for user, days_ago in {"a": [40, 2], "b": [31], "c": []}.items():
        api.call("PUT", f"/users/{user}", {})
        for days in days_ago:
            event = {"name": "deposit", "at": in_seconds(-days * DAY)}
            api.call("POST", f"/users/{user}/events", event)

    for condition, expected in [
        (where("events.deposit", "withinDays", 30), "a"),
        (where("events.deposit", "olderThanDays", 30), "b"),
        (where("events.deposit", "exists", False), "c"),
        (where("events.deposit", "lt", in_seconds(-3 * DAY)), "b"),
        (where("events.other", "exists"), ""),
        (where("createdAt", "withinDays", 1), "abc"),
        (where("createdAt", "anniversary"), ""),
    ]:
        assert chosen_by(api, condition) == expected, condition


def test_the_last_click_moves_on_outlives_engagements_and_is_erased(api, workers):
    user = api.user()
    api.call("PUT", "/users/other", {})
    sent = workers.finish(api, api.notify(user, "order_shipped", {"orderId": "1"}))
    path, clicked = (
        f"/notifications/{sent['notificationId']}/events",
        where("lastClick", "withinDays", 7),
    )
    api.call("POST", path, {"kind": "opened"})
    assert chosen_by(api, clicked) == ""

    api.call("POST", path, {"kind": "clicked"})
    LastClick.objects.update(at=datetime.now(UTC) - timedelta(8))
    assert chosen_by(api, clicked) == ""
    api.call("POST", path, {"kind": "clicked"})
    Engagement.objects.all().delete()

    assert chosen_by(api, clicked) == user["userId"]
    assert chosen_by(api, where("lastClick", "exists", False)) == "other"
    assert api.get(f"/users/{user['userId']}")["lastClick"]
    api.call("DELETE", f"/users/{user['userId']}")
    assert not LastClick.objects.exists()


def test_times_compare_as_times_and_what_is_no_date_counts_as_missing(settings):
    settings.TIME_ZONE = "Asia/Kolkata"
    born(a="2026-03-14T23:00:00-05:00", b="2026-03-15T05:00+05:30", c="2026-03-15 10:00")
    born(u="2026-02-30", v="2026-03-15T25:00Z", w="1900-02-29", x=5, y=["2026-03-15"], z="now")

    assert meeting("gt", "2026-03-15T00:00:00Z") == "ac"
    assert meeting("eq", "2026-03-15T04:00:00Z") == "a"
    assert meeting("eq", "2026-03-15") == "abc"
    assert meeting("ne", "2026-03-15") == "uvwxyz"
    assert meeting("olderThanDays", 1) == "abc"
    assert meeting("anniversary", start="2027-03-15T09:00") == "bc"


def test_a_birthday_is_the_persons_own_day_and_29_february_comes_every_year():
    born(a="1992-02-29", b="1990-02-28T00:00:00+14:00", c="1990-03-01")
    born("Pacific/Auckland", n="1990-03-01")
    born("Not/InPostgres", x="1990-07-01")

    assert meeting("anniversary", start="2027-02-28T20:00+00:00") == "abn"
    assert meeting("anniversary", start="2027-02-28T20:00") == "ab"
    assert meeting("anniversary", start="2028-02-28T09:00") == "b"
    assert meeting("anniversary", start="2028-02-29T09:00") == "a"
    assert meeting("anniversary", 7, start="2027-02-22T09:00") == "cn"


@pytest.mark.parametrize("offsets", [("", ""), ("-05:00", "-04:00")])
def test_days_leave_no_gap_when_the_clocks_change(settings, offsets):
    settings.TIME_ZONE = "America/New_York"
    born(a="2026-03-06T08:30", b="2026-03-06T09:30", c="2026-03-07T08:30", d="2026-03-07T09:30")

    assert meeting("olderThanDays", 1, f"2026-03-07T09:00{offsets[0]}") == "a"
    assert meeting("withinDays", 2, f"2026-03-08T09:00{offsets[1]}") == "bcd"


def test_what_is_no_time_is_refused(api):
    for condition, part in [
        (where("born", "gt", "now-14d"), "value"),
        (where("born", "lte", "2026-02-30"), "value"),
        (where("born", "lte", "14/03/2026"), "value"),
        (where("events.deposit", "gt", "soon"), "value"),
        (where("lastClick", "withinDays", "30d"), "value"),
        (where("lastClick", "withinDays", -1), "value"),
        (where("lastClick", "contains", "2026"), "op"),
        (where("locale", "anniversary"), "op"),
        (where("events.", "exists"), "field"),
    ]:
        answer = api.request("PUT", "/segments/s", {"filter": [condition]})
        assert (answer.status_code, f"filter[0].{part}" in answer.text) == (422, True), condition


def test_a_stored_campaign_goes_on_comparing_text(api, sandbox):
    born(a="2026-03-14T23:00:00-05:00", b="unknown")
    campaign = Campaign(api, {"filter": [where("born", "gt", "2026-03-15T00:00:00Z")]}).start()
    assert selected(campaign.id) == ["a"]

    import_module("campaigns.migrations.0014_segments").keep_comparing_text(apps, None)

    stored = models.Campaign.objects.get()
    assert selected(campaign.id) == ["b"]
    assert stored.fanouts.get().parameters["selection"]["filter"] == stored.conditions
    assert chosen_by(api, *campaign.read()["audience"]["filter"]) == "b"
    rows = conditions_field.as_rows(stored.conditions)
    assert list(conditions_field.read(rows)) == stored.conditions


def test_a_campaign_to_a_segment_less_another_and_why_not(api, sandbox, workers):
    gold, [vip], [tin] = (
        people(api, 2, plan="gold"),
        people(api, 1, plan="gold", vip="1"),
        people(api, 1, plan="tin"),
    )
    assert save(api, "gold", "gold")["size"] == 3
    api.call("PUT", "/segments/vips", {"filter": [where("vip", "exists")]})
    audience = {"segmentId": "gold", "excludeSegmentIds": ["vips"]}

    campaign = Campaign(api, audience).start()
    save(api, "gold", "tin")
    api.call("DELETE", "/segments/vips")
    campaign.do("pause")
    assert Tab(staff_client("Marketing"), campaign, "edit").submit(name="New").status_code == 302
    campaign.do("resume")

    assert campaign.reaches("finished", workers)["audience"] == audience | {"excludeListIds": []}
    assert received(sandbox) == once_each(gold)
    support = staff_client("Support")
    assert [answers(support, {"userId": user}, campaign.id)[0][1] for user in (vip, tin)] == [
        "They are in the segment “vips”, which it leaves out.",
        "They are not in its segment, “gold”: they do not meet “plan is gold”.",
    ]
    assert api.request("GET", "/segments/vips").status_code == 404
    draft = Campaign(api, {"all": True})
    assert api.request("PATCH", draft.path, {"audience": audience}).status_code == 422


def test_a_change_is_an_edit_of_a_campaign_that_waits(api, sandbox, settings):
    settings.NOTIFIER_APPROVAL_ABOVE = 1
    people(api, 2, plan="gold")
    tin = people(api, 2, plan="tin")
    save(api, "some", "gold")
    campaign = Campaign(api, {"segmentId": "some"}, sendAt=in_seconds(DAY)).start()
    Tab(staff_client("Marketing"), campaign, "approve-sending").submit()
    save(api, "some", "gold")
    assert campaign.read()["state"] == "scheduled"

    save(api, "some", "tin")

    assert campaign.read()["pauseReason"] == "approval"
    assert selected(campaign.id) == sorted(tin)
    assert api.request("DELETE", "/segments/some").status_code == 409
    campaign.do("cancel")
    api.call("DELETE", "/segments/some")


def test_the_page_keeps_to_the_viewers_permissions(api, sandbox):
    [gold] = people(api, 1, plan="gold")
    save(api, "some", "gold")
    Campaign(api, {"segmentId": "some"}, sendAt=in_seconds(DAY)).start()
    path = f"{PAGES}{models.Segment.objects.get().pk}/change/"
    marketing, writer = staff_client("Marketing"), staff_client("Support")
    writer.user.groups.clear()
    writer.user.user_permissions.set(Permission.objects.filter(codename="change_segment"))
    change = form_data(marketing.get(path)) | typed(("born", "anniversary", ""))

    assert gold in text_of(marketing.get(path))
    assert "/admin/notifier/recipient/" not in marketing.get(path).text
    assert "1 In the segment now" in text_of(writer.get(path))
    assert gold not in text_of(writer.get(path))
    assert "only those who run campaigns" in text_of(writer.post(path, change))
    assert api.get("/segments/some")["size"] == 1
    assert marketing.post(path, change).status_code == 302
    assert api.get("/segments/some")["filter"] == [where("attributes.born", "anniversary", 0)]
    assert marketing.post(path, change).context["form"].errors
