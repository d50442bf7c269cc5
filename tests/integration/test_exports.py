"""Exports of deliveries, by route, command and page."""

import csv
import json
from collections import Counter
from contextlib import contextmanager

import pytest
import requests
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from campaigns import models
from notifier.deliveries import partitions
from notifier.exports import formats, pages
from notifier.models import Chunk, Fanout
from tests.harness.campaigns import Campaign, people, received
from tests.harness.contract import check_component
from tests.harness.exports import body_of, csv_rows, drop_today, json_lines, swell
from tests.harness.matches import Match, alike, settle
from tests.harness.site import running_site
from tests.harness.staff import staff_client
from tests.harness.waiting import wait_until

AS_CSV = {"Accept": "text/csv"}


def exported(api, path):
    return json_lines(body_of(api.request("GET", f"{path}/deliveries")))


def sent_to(api, workers, audience):
    campaign = Campaign(api, audience).start()
    campaign.reaches("finished", workers)
    return campaign


@contextmanager
def today_dropped():
    today = drop_today()
    try:
        yield
    finally:
        partitions.create(today)


def test_a_campaigns_export_agrees_with_the_provider_and_with_history(api, workers, sandbox):
    shoppers, no_device = people(api, 3), api.user(tokens=[])["userId"]
    sent_to(api, workers, shoppers[:1])
    sandbox.reset()
    campaign = sent_to(api, workers, [*shoppers, no_device])

    lines = exported(api, campaign.path)

    assert Counter(d["userId"] for d in lines if d["status"] == "sent") == received(sandbox)
    assert [(d["userId"], d["reason"]) for d in lines if not d["sentAt"]] == [
        (no_device, "no_address")
    ]
    for line in lines:
        check_component("ExportedDelivery", line)
        told = api.notification(line["notificationId"])
        assert (
            line.items() >= {n: (told | told["deliveries"][0])[n] for n in formats.COLUMNS}.items()
        )
    as_csv = csv_rows(body_of(api.request("GET", f"{campaign.path}/deliveries", headers=AS_CSV)))
    assert as_csv == [{name: value or "" for name, value in line.items()} for line in lines]


def test_an_export_says_who_opened_clicked_and_converted(api, workers):
    buyer, reader, _ = shoppers = people(api, 3)
    campaign = Campaign(api, shoppers, goal={"event": "purchase", "withinSeconds": 3600}).start()
    campaign.reaches("finished", workers)
    ids = {line["userId"]: line["notificationId"] for line in exported(api, campaign.path)}
    for user, kind in [(buyer, "clicked"), (reader, "opened")]:
        api.call("POST", f"/notifications/{ids[user]}/events", {"kind": kind})
    api.call("POST", f"/users/{buyer}/events", {"name": "purchase"})
    workers.tick()

    names = ("openedAt", "clickedAt", "convertedAt")
    assert [[name for name in names if line[name]] for line in exported(api, campaign.path)] == [
        ["clickedAt", "convertedAt"],
        ["openedAt"],
        [],
    ]


def test_someone_erased_has_a_line_without_an_id(api, workers):
    erased, kept = people(api, 2)
    campaign = sent_to(api, workers, [erased, kept])
    api.call("DELETE", f"/users/{erased}")

    assert [line["userId"] for line in exported(api, campaign.path)] == [None, kept]


def test_someone_in_two_chunks_has_one_line(api, workers):
    campaign = sent_to(api, workers, people(api, 3))
    again = Chunk.objects.exclude(members=[]).get()
    again.pk = None
    again.save()

    assert len(exported(api, campaign.path)) == 3


def test_a_matchs_export_has_its_reminders_and_alerts(api, workers, sandbox):
    fans = api.crowd(3)
    match, other = Match(api, alike(fans, "a")), Match(api, alike(fans, "a"))
    for each in (match, other):
        each.start_in(1000)
    settle(workers, match, other)
    match.publish("b", force=True)
    settle(workers, match)

    lines = exported(api, match.path)

    heard = {user: len(told) for user, told in match.heard(sandbox).items()}
    assert Counter(line["userId"] for line in lines) == heard == dict.fromkeys(fans, 2)


def test_the_command_gives_a_whole_day_across_pages(api, workers, monkeypatch, capsysbinary):
    user = api.user(tokens=["a", "b", "c"])
    workers.finish(api, api.notify(user, api.define(["push", "email"])))
    shoppers = people(api, 3)
    sent_to(api, workers, shoppers)
    monkeypatch.setattr(pages, "PAGE_SIZE", 2)

    for flags, read in ([], json_lines), (["--csv"], csv_rows):
        call_command("export_deliveries", str(timezone.now().date()), *flags)
        lines = read(capsysbinary.readouterr().out)
        assert [line["userId"] for line in lines] == [user["userId"]] * 4 + shoppers


@pytest.mark.parametrize(
    ("day", "cause"), [("2001-01-01", "No deliveries are kept"), ("today", "must be a date")]
)
def test_the_command_refuses_a_day_that_it_cannot_give(day, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("export_deliveries", day)


def test_marketing_downloads_a_file_in_which_ids_stay_text(api, workers):
    harmed = ["=1+1", "@a", "-2", "007", "1E5", "12345678901234567890", "1-2"]
    unharmed = ["42", "José", 'a,"b";=c', "123e4567-e89b-12d3-a456-426614174000"]
    for user_id in harmed + unharmed:
        api.call("PUT", f"/users/{user_id}", {})
    page = f"/admin/campaigns/campaign/{sent_to(api, workers, harmed + unharmed).id}"
    marketing = staff_client("Marketing")
    assert f"{page}/download/" in marketing.get(f"{page}/change/").text

    body = body_of(marketing.post(f"{page}/download/"))

    ids = [row["\ufeffuserId"] for row in csv_rows(body)]
    assert ids == [f"'{user_id}" for user_id in harmed] + unharmed
    assert staff_client("Support").post(f"{page}/download/").status_code == 403


def test_a_draft_has_no_lines_and_an_old_campaign_says_that_they_are_gone(api, workers):
    assert exported(api, Campaign(api, {"all": True}).path) == []
    path = f"{sent_to(api, workers, people(api, 1)).path}/deliveries"

    with today_dropped():
        assert api.request("GET", path).json()["code"] == "deliveries_gone"
    models.Campaign.objects.update(notification=None)
    assert api.request("GET", path).json()["code"] == "deliveries_gone"


def test_an_export_that_retention_overtakes_cannot_be_read_as_whole(api, workers):
    path = f"{sent_to(api, workers, people(api, 1)).path}/deliveries"
    pieces, got = api.request("GET", path, headers=AS_CSV).streaming_content, []
    Chunk.objects.all().delete()

    with today_dropped(), pytest.raises(pages.Gone):
        got.extend(pieces)

    with pytest.raises(csv.Error):
        csv_rows(b"".join(got))
    with pytest.raises(json.JSONDecodeError):
        json.loads(got[-1])


def test_pages_are_read_by_key_from_a_table_without_statistics(api, workers):
    with today_dropped():
        pass
    sent_to(api, workers, people(api, 1))
    swell(30)
    notification = Fanout.objects.get().notification

    with CaptureQueriesContext(connection) as queries:
        for walk in (pages.of_day(notification.day), pages.of_audiences([notification.pk])):
            assert sum(map(len, walk)) == 30_001

    with connection.cursor() as cursor:
        for query in (query["sql"] for query in queries if "claimed_at" in query["sql"]):
            cursor.execute(f"EXPLAIN {query}")
            plan = str(cursor.fetchall())
            assert f"Index Scan using {partitions.table_name(notification.day)}" in plan, plan


def test_through_the_server_it_goes_at_its_readers_pace_and_a_break_shows(api, workers):
    campaign = sent_to(api, workers, people(api, 1))
    swell(150)
    headers = {"Authorization": f"Bearer {api.key}"}

    def in_transaction():
        with connection.cursor() as cursor:
            cursor.execute("SELECT FROM pg_stat_activity WHERE state = 'idle in transaction'")
            return cursor.rowcount

    with running_site() as site:
        url = f"{site.url}{campaign.path}/deliveries"
        with requests.get(url, headers=headers, stream=True, timeout=60) as stalled:
            # The site has one thread, and meanwhile gives another client all of it.
            assert requests.get(url, headers=headers, timeout=60).content.count(b"\n") == 150_001
            wait_until(lambda: not in_transaction())
            # Had the stalled one been read ahead, it would not notice this.
            with today_dropped(), pytest.raises(requests.exceptions.ChunkedEncodingError):
                stalled.content  # noqa: B018
        assert requests.get(f"{site.url}/readyz", timeout=60).ok
