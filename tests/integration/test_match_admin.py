"""What on-call sees of matches, and can do to them."""

from datetime import UTC, datetime, timedelta

import pytest
from django.contrib.admin.models import LogEntry
from django.db import connection
from django.test.utils import CaptureQueriesContext

from matches import models
from notifier import accounts
from notifier.models import Account, NotificationType
from notifier.people import recipients
from tests.harness.matches import Match, alike, settle
from tests.harness.staff import staff_client, text_of

LIST = "/admin/matches/match/"


@pytest.fixture
def match(api, sandbox):
    match = Match(api, alike(api.crowd(3), "ab"))
    match.start_in(7200, name="<b>North</b> v South", windowSeconds=2)
    match.page = f"{LIST}{models.Match.objects.get().pk}"
    return match


def test_the_pages_show_jobs_counts_and_the_quota_warning(match, workers):
    match.publish("a", ["<i>z</i>"])
    settle(workers, match)
    Account.objects.update(rate=0.1)
    accounts.forget()
    client = staff_client("On-call")

    front, listed, page = (
        client.get(url).text for url in ("/admin/", LIST, f"{match.page}/change/")
    )

    assert "Next matches" in front
    assert "Over quota" in front
    assert "3 sent" in listed
    assert "Expected finish" in page
    assert "longer than the window of 2 s" in page
    assert "&lt;i&gt;z" in page
    for text in (front, listed, page):
        assert "&lt;b&gt;North" in text
        assert "<b>North" not in text


def test_on_call_moves_delays_cancels_and_restores_a_match(api, match):
    client = staff_client("On-call")
    start = datetime.now(UTC) + timedelta(days=2)

    client.post(f"{match.page}/move/", {"starts_at": f"{start:%Y-%m-%dT%H:%M}"})
    moved = api.get(match.path)
    assert (moved["startsAt"], moved["windowSeconds"]) == (f"{start:%Y-%m-%dT%H:%M}:00Z", 2)
    assert "Check the year" in client.post(f"{match.page}/move/", {"starts_at": "0001-01-01"}).text

    for action, status in [("cancel", "cancelled"), ("restore", "scheduled"), ("move", "waiting")]:
        client.post(f"{match.page}/{action}/")
        assert match.job()["status"] == status
    assert LogEntry.objects.filter(user=client.user).count() == 4


def test_support_may_only_look_and_marketing_not_even_that(match):
    support, marketing = staff_client("Support"), staff_client("Marketing")

    assert support.get(f"{match.page}/change/").status_code == 200
    assert support.post(f"{match.page}/cancel/").status_code == 403
    assert marketing.get(LIST).status_code == 403
    assert match.job()["status"] == "scheduled"


def test_support_is_told_why_a_reminder_has_not_come(api, sandbox):
    fan, outsider = api.crowd(2)
    match, client = Match(api, {fan: ["a"]}), staff_client("Support")

    def answer(user):
        page = f"/admin/notifier/recipient/{recipients.get(user).pk}/change/"
        return text_of(client.get(page, {"why": match.id}))

    assert "They have no team in this match." in answer(outsider)
    assert "The match is delayed" in answer(fan)
    match.start_in(7200)
    assert "Its reminder is due on" in answer(fan)
    match.start_in(7200, cancelled=True)
    assert "The match is cancelled." in answer(fan)
    match.start_in(-60, cancelled=False)
    assert "before any reminder went." in answer(fan)


def test_the_list_asks_no_more_of_the_database_for_more_matches(api, match):
    client, fans = staff_client("On-call"), api.crowd(2)

    def queries():
        with CaptureQueriesContext(connection) as made:
            assert client.get(f"{LIST}?when=upcoming&q=North").status_code == 200
        return [query["sql"] for query in made if "matches_" in query["sql"]]

    before = len(queries())
    for _ in range(5):
        api.schedule(api.match(fans), 7200)
    assert len(queries()) == before


def test_a_cancelled_match_offers_no_way_to_send_its_failed_reminder(api, sandbox, workers):
    NotificationType.objects.update(max_attempts=1)
    sandbox.switch("fcm", fault="error", faultCalls=2)
    match, client = Match(api, alike(api.crowd(2), "a")), staff_client("On-call")
    match.start_in(1800)
    settle(workers, match)
    pages = ["/admin/notifier/deadletter/", f"{LIST}{models.Match.objects.get().pk}/change/"]
    letters, page = (client.get(url) for url in pages)
    assert (letters.text.count("/replay/"), "Retry failed" in page.text) == (2, True)

    api.call("PUT", match.path, {"cancelled": True})

    letters, page = (client.get(url) for url in pages)
    assert (letters.text.count("/replay/"), "Retry failed" in page.text) == (0, False)
    assert text_of(letters).count("The match is cancelled.") == 2
