"""Repeating campaigns. The tests move Python's clock, which is the one that a series reads."""

from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.db import transaction
from django.utils import timezone

from campaigns import models
from campaigns.managing import restoring, running
from notifier.models import Recipient
from tests.harness.api import in_seconds
from tests.harness.campaigns import (
    Campaign,
    next_clock_change,
    once_each,
    people,
    received,
    wording,
)
from tests.harness.staff import Tab, staff_client, text_of
from tests.integration.test_campaign_admin import FORM, LIST
from tests.integration.test_campaign_conditions import selected, where
from tests.integration.test_support_answers import answers

DAILY = {"at": "09:00"}
NEW_YORK = "America/New_York"


class Clock:
    """Stands at noon on a Monday until it is moved, and then runs the tick's step for series."""

    def __init__(self):
        today = datetime.now(UTC).date()
        self.monday = datetime.combine(today + timedelta(14 - today.weekday()), time(), UTC)
        self.now = self.monday + timedelta(hours=12)

    def go(self, day, hour):
        self.go_to(self.monday + timedelta(days=day, hours=hour))

    def go_to(self, moment):
        self.now = moment
        running.advance_series()

    def run_days(self):
        return [(run.run_day - self.monday.date()).days for run in runs()]


@pytest.fixture
def clock(monkeypatch, sandbox):
    clock = Clock()
    monkeypatch.setattr(timezone, "now", lambda: clock.now)
    return clock


def runs():
    return list(models.Campaign.objects.filter(series__isnull=False).order_by("run_day"))


def start_due(api, audience, **more):
    """Starts a series whose time came a minute ago, by the real clock."""
    at = datetime.now(UTC) - timedelta(minutes=1)
    series = Campaign(api, audience, repeat={"at": f"{at:%H:%M}"}, **more).start()
    models.Campaign.objects.update(skips_before=at - timedelta(hours=1), next_run_day=at.date())
    return series


def test_a_run_is_a_campaign_with_its_own_results(api, sandbox, workers):
    *wanted, staff = people(api, 3)
    api.call("PUT", "/lists/staff", {"userIds": [staff]})
    variants = [{"name": name, "templates": {"en": wording("push", name)}} for name in "AB"]
    audience = {"userIds": [*wanted, staff], "excludeListIds": ["staff"]}
    series = start_due(api, audience, variants=variants)

    workers.run_until(lambda: [run["state"] for run in series.read()["runs"]] == ["finished"])

    document = series.read()
    run = api.get(f"/campaigns/{document['runs'][0]['campaignId']}")
    assert received(sandbox) == once_each(wanted)
    assert (document["state"], series.counts, run["seriesId"]) == ("scheduled", {}, series.id)
    assert sum(variant["sent"] for variant in run["results"]["variants"]) == 2
    assert document["nextRunAt"] == run["expiresAt"]


def test_a_pause_a_resume_and_a_cancel_reach_the_run_under_way(api, sandbox, workers):
    series = start_due(api, people(api, 2))
    workers.tick()

    for action, state in [("pause", "paused"), ("resume", "running"), ("cancel", "cancelled")]:
        assert [run["state"] for run in series.do(action)["runs"]] == [state]


def test_a_correction_reaches_the_run_that_was_paused_with_its_series(api, sandbox, workers):
    series = start_due(api, people(api, 2))
    workers.tick()
    series.do("pause")
    series.edit(templates={"en": wording("push", "Corrected")})
    series.do("resume")
    workers.finish_fanouts()

    assert [message["body"] for message in sandbox.messages()] == ["Corrected"] * 2


def test_it_runs_on_its_weekdays_until_its_last_day(api, clock):
    until = (clock.monday + timedelta(7)).date().isoformat()
    repeat = DAILY | {"days": ["wed", "mon"], "until": until}
    series = Campaign(api, people(api, 1), repeat=repeat).start()

    for day in range(1, 10):
        clock.go(day, 9)
        clock.go(day, 10)
    models.Campaign.objects.exclude(pk=series.id).update(state="finished")
    clock.go(10, 9)

    assert clock.run_days() == [2, 7]
    assert series.read()["state"] == "finished"


def test_after_an_outage_only_the_latest_run_goes_and_only_in_time(api, clock):
    series = Campaign(api, people(api, 1), repeat=DAILY).start()

    clock.go(3, 15)
    clock.go(4, 22)

    assert clock.run_days() == [3]
    assert [action["action"] for action in series.read()["actions"]].count("skipped") == 3


@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize(
    ("forward", "at", "clocks"),
    [(True, "02:30", ["02:30", "03:30", "02:30"]), (False, "01:30", ["01:30"] * 3)],
)
def test_a_change_of_the_clocks_neither_skips_nor_doubles(
    api, clock, settings, forward, at, clocks, local
):
    settings.TIME_ZONE = "UTC" if local else NEW_YORK
    day = next_clock_change(forward=forward)
    clock.now = first = datetime.combine(day - timedelta(1), time(), UTC)
    repeat = {"at": at, "local": local, "until": (day + timedelta(1)).isoformat()}
    Campaign(api, people(api, 1, timezone=NEW_YORK), repeat=repeat).start()

    for hours in range(0, 72, 2):
        clock.go_to(first + timedelta(hours=hours))

    due = [run.send_at or run.waves.get(expected_size=1).starts_at for run in runs()]
    starts = [moment.astimezone(ZoneInfo(NEW_YORK)) for moment in due]
    assert [(start.date() - day).days for start in starts] == [-1, 0, 1]
    assert [f"{start:%H:%M}" for start in starts] == clocks


def test_a_local_series_begins_in_the_zones_whose_time_is_still_to_come(api, clock):
    [east], [west] = people(api, 1, timezone="Asia/Tokyo"), people(api, 1, timezone=NEW_YORK)
    Campaign(api, {"all": True}, repeat=DAILY | {"local": True}).start()

    clock.go(0, 12)
    clock.go(0, 20)

    assert [selected(run.pk) for run in runs()] == [[west], sorted([east, west])]
    [(_, why)] = answers(staff_client("Support"), {"userId": east}, runs()[0].pk)
    assert why == "Its time had already passed in their zone when this run was made."


def test_a_late_run_is_for_the_birthdays_of_its_own_day(api, clock):
    for day in (1, 2):
        birthday = f"1992-{clock.monday + timedelta(day):%m-%d}"
        Recipient.objects.create(user_id=str(day), attributes={"born": birthday})
    clock.go(1, 12)
    Campaign(api, {"filter": [where("born", "anniversary")]}, repeat={"at": "23:00"}).start()

    clock.go(2, 3)

    assert [selected(run.pk) for run in runs()] == [["1"]]


def test_an_edit_reaches_a_run_that_has_not_begun_and_doubles_no_day(api, clock):
    series = Campaign(api, people(api, 1), repeat=DAILY | {"local": True}).start()
    clock.go(0, 20)

    series.edit(templates={"en": wording("push", "New")})
    clock.go(0, 21)

    [run] = runs()
    assert api.get(f"/campaigns/{run.pk}")["templates"]["en"]["push"]["body"] == "New"
    clock.go(1, 9)
    models.Campaign.objects.filter(pk=run.pk).update(launched_at=clock.now)
    series.edit(repeat={"at": "15:00"})
    clock.go(1, 15)
    clock.go(2, 15)
    assert clock.run_days() == [1, 2]
    assert api.request("PATCH", series.path, {"repeat": None}).status_code == 409


@pytest.mark.parametrize("cause", ["manual", "restored"])
def test_a_resume_makes_up_for_nothing(api, clock, cause):
    series = Campaign(api, people(api, 1), repeat=DAILY).start()
    if cause == "manual":
        series.do("pause")
    else:
        transaction.atomic(restoring.pause_campaigns)(clock.now)
    clock.go(1, 10)
    assert series.read()["pauseReason"] == cause

    series.do("resume")
    clock.go(1, 11)
    clock.go(2, 9)

    assert clock.run_days() == [2]


def test_one_approval_covers_each_run_until_the_audience_outgrows_it(api, clock, settings):
    settings.NOTIFIER_APPROVAL_ABOVE = 1
    people(api, 2)
    series = Campaign(api, {"all": True}, repeat=DAILY).start()
    Tab(staff_client("Marketing"), series, "approve-sending").submit()
    clock.go(1, 9)
    people(api, 2)

    clock.go(2, 9)
    assert (clock.run_days(), series.read()["pauseReason"]) == ([1], "approval")
    Tab(staff_client("Marketing"), series, "approve-sending").submit()
    clock.go(2, 10)

    assert [(run.state, run.approved_size) for run in runs()] == [
        ("scheduled", 2),
        ("scheduled", 4),
    ]


def test_a_run_whose_wording_fails_is_paused_and_the_series_goes_on(api, clock):
    people(api, 1, points="5")
    series = Campaign(api, {"all": True}, body="{{ user.points }}", repeat=DAILY).start()
    people(api, 1)

    clock.go(1, 9)

    document = series.read()
    assert (document["state"], document["runs"][0]["state"]) == ("scheduled", "paused")
    assert "points" in document["runs"][0]["pauseDetail"]


def test_a_repeat_that_cannot_run_is_refused(api):
    path = Campaign(api, {"all": True}).path
    for change in [
        {"repeat": {"at": "9am"}},
        {"repeat": DAILY | {"days": []}},
        {"repeat": DAILY | {"days": ["monday"]}},
        {"repeat": DAILY | {"until": "2020-01-01"}},
        {"repeat": DAILY | {"until": "2020-01-01T00:00:00Z"}},
        {"repeat": DAILY, "sendAt": in_seconds(60)},
        {"repeat": DAILY, "expiresAt": in_seconds(60)},
    ]:
        assert api.request("PATCH", path, change).status_code == 422, change


def test_the_form_the_list_coming_up_and_support(api, clock):
    [user], marketing = people(api, 1), staff_client("Marketing")
    repeat = {"when": "repeat", "repeat_at": "09:00", "repeat_days": ["tue", "fri"]}
    assert marketing.post(f"{LIST}add/", FORM | repeat).status_code == 302
    series = models.Campaign.objects.get()
    api.call("POST", f"/campaigns/{series.pk}/start")

    assert "Repeating Every Tue, Fri at 09:00 UTC" in text_of(marketing.get(LIST))
    for kind, count in {"series": 1, "runs": 0, "once": 0}.items():
        assert marketing.get(LIST, {"repeat": kind}).context["cl"].result_count == count
    days = marketing.get(f"{LIST}upcoming/").context["days"]
    assert [f"{day:%a}" for day in days] == ["Tue", "Fri"]
    Tab(marketing, series, "edit").submit()
    assert not series.actions.filter(kind="edited").exists()
    [(_, why)] = answers(staff_client("Support"), {"userId": user}, series.pk)
    assert why.endswith("09:00 UTC. They are in its audience.")
