"""Tracked links in mail, and the opens that apps report."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.conf import settings as site
from django.core.signing import b64_encode
from django.db import connection

from campaigns.results import counting
from notifier.deliveries.groups import FIRST
from notifier.models import Engagement
from notifier.tracking import clicks
from tests.harness.campaigns import Campaign, people
from tests.harness.staff import staff_client, text_of
from tests.harness.tracking import follow, links_in, tallies
from tests.harness.waiting import wait_until
from tests.integration.test_retention import another_session

HTML = (
    '<a href="https://shop.example/?for={{ user.id }}&amp;a=1#top">Boots</a>'
    '<a href="https://shop.example/hats">Hats</a>'
    '<a href="mailto:help@shop.example">Help</a><a href="{{ unsubscribe_url }}">Stop</a>'
)


def mailing(api, users, **more):
    templates = {"en": {"email": {"subject": "Sale", "html": HTML}}}
    return Campaign(api, users, "email", templates=templates, **more)


def links_of(sandbox, user):
    return links_in(sandbox.messages(f"{user}@example.com")[-1])


def report(api, notification_id, kind="opened"):
    return api.request("POST", f"/notifications/{notification_id}/events", {"kind": kind})


def last_id(api, user):
    return api.get(f"/users/{user}/notifications")[0]["notificationId"]


@pytest.fixture
def mailed(api, workers, sandbox):
    """A tracked mail to one person: the campaign, the person, and their link to the hats."""
    [user] = people(api, 1)
    campaign = mailing(api, [user], track=True).start()
    campaign.reaches("finished", workers)
    yield campaign, user, links_of(sandbox, user)[1]
    assert clicks.flush(30)


def test_each_person_is_led_to_their_own_link_and_counts_once(api, workers, sandbox):
    users = people(api, 4)
    campaign = mailing(api, users, track=True).start()
    campaign.reaches("finished", workers)

    for user in users[:3]:
        own, hats, help, stop = links_of(sandbox, user)
        answers = [follow(link) for link in (own, own, hats)]
        assert [(answer.status_code, answer["Location"]) for answer in answers] == [
            (302, f"https://shop.example/?for={user}&a=1#top"),
            (302, f"https://shop.example/?for={user}&a=1#top"),
            (302, "https://shop.example/hats"),
        ]
        assert help == "mailto:help@shop.example"
        assert stop.startswith(f"{site.NOTIFIER_PUBLIC_URL}/unsubscribe/")
    assert tallies(campaign) == {FIRST: (0, 3, 0)}

    follow(links_of(sandbox, users[0])[1])
    report(api, last_id(api, users[0]), "clicked")
    assert tallies(campaign) == {FIRST: (0, 3, 0)}
    assert not any("<img" in mail["html"] for mail in sandbox.messages())


def test_scanners_are_redirected_and_not_counted(mailed):
    campaign, _, link = mailed

    assert follow(link, "HEAD").status_code == 302
    assert follow(link, headers={"User-Agent": "Slackbot 1.0"}).status_code == 302
    assert follow(link, headers={"Sec-Purpose": "prefetch;prerender"}).status_code == 302
    assert follow(link, "POST").status_code == 405
    assert tallies(campaign) == {}


def test_only_the_signed_destination_is_followed(mailed, sandbox):
    campaign, user, link = mailed
    hats, other = (
        b64_encode(f"https://{to}".encode()).decode()
        for to in ("shop.example/hats", "other.example")
    )
    unsubscribe = links_of(sandbox, user)[3].replace("/unsubscribe/", "/click/")

    for altered in (link.replace(hats, other), link[:-5], link.rpartition(".")[0], unsubscribe):
        answer = follow(altered)
        assert (answer.status_code, answer.get("Location")) == (404, None)
    assert tallies(campaign) == {}
    assert follow(f"{link}?url=https://other.example")["Location"] == "https://shop.example/hats"


def test_a_link_outlives_its_key_while_that_is_kept(mailed, settings):
    campaign, _, link = mailed
    old, settings.SECRET_KEY = settings.SECRET_KEY, "a new key"

    assert follow(link).status_code == 404
    settings.SECRET_KEY_FALLBACKS = [old]
    assert follow(link)["Location"] == "https://shop.example/hats"
    assert tallies(campaign) == {FIRST: (0, 1, 0)}


def test_a_redirect_needs_no_database_and_its_click_waits_for_one(
    mailed, django_assert_num_queries
):
    campaign, _, link = mailed
    waiting = "SELECT pid FROM pg_locks WHERE relation = 'notifier_engagement'::regclass"

    with another_session() as session:
        session.execute("LOCK notifier_engagement")
        with django_assert_num_queries(0):
            assert follow(link)["Location"] == "https://shop.example/hats"
        [writer] = wait_until(lambda: session.execute(f"{waiting} AND NOT granted").fetchone())
        session.execute("SELECT pg_terminate_backend(%s)", [writer])

    assert tallies(campaign) == {FIRST: (0, 1, 0)}


def test_a_link_still_redirects_once_its_person_is_erased(api, mailed):
    campaign, user, link = mailed
    follow(link)
    assert tallies(campaign) == {FIRST: (0, 1, 0)}

    api.call("DELETE", f"/users/{user}")

    assert follow(link)["Location"] == "https://shop.example/hats"
    assert tallies(campaign) == {FIRST: (0, 1, 0)}
    assert not Engagement.objects.exists()


def test_support_and_the_export_show_the_click(api, mailed):
    campaign, user, link = mailed
    follow(link)
    tallies(campaign)

    [exported] = api.get(f"/users/{user}")["engagements"]
    person = Engagement.objects.get().recipient_id
    page = staff_client("Support").get(f"/admin/notifier/recipient/{person}/change/")

    assert (exported["notificationId"], exported["kind"]) == (last_id(api, user), "clicked")
    assert text_of(page).count("Clicked") == 1


def test_a_campaign_that_does_not_ask_is_not_tracked(api, workers, sandbox):
    [user] = people(api, 1)
    mail, push = mailing(api, [user]).start(), Campaign(api, [user]).start()
    workers.finish_fanouts()

    assert links_of(sandbox, user)[1] == "https://shop.example/hats"
    assert sandbox.messages(user)[0]["data"] == {}
    assert report(api, last_id(api, user)).status_code == 204
    assert tallies(mail) == tallies(push) == {}


def test_previews_and_tests_count_nothing(api, workers, sandbox):
    [user] = people(api, 1)
    campaign = mailing(api, [user], track=True)

    [preview] = campaign.do("preview", {})["previews"]
    [test] = campaign.do("test", {"userId": user})["notificationIds"]
    workers.finish(api, test)

    assert links_in(preview["content"])[1] == "https://shop.example/hats"
    assert links_of(sandbox, user)[1] == "https://shop.example/hats"
    assert report(api, test).status_code == 204
    assert not Engagement.objects.exists()


def test_a_push_names_itself_and_racing_reports_count_once(api, workers, sandbox, monkeypatch):
    monkeypatch.setattr(counting, "BATCH_SIZE", 2)
    users = [api.user(tokens=[f"phone-{n}", f"tablet-{n}"])["userId"] for n in range(6)]
    campaign = Campaign(api, users, track=True).start()
    campaign.reaches("finished", workers)
    ids = sorted(push["data"]["notificationId"] for push in sandbox.messages())
    assert ids == sorted(2 * [last_id(api, user) for user in users])

    def act(notification_id, kind):
        try:
            assert report(api, notification_id, kind).status_code == 204
            counting.count_engagement()
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(act, ids[:10] + ids[:4], 10 * ["opened"] + 4 * ["clicked"]))

    workers.run_until(lambda: not Engagement.objects.filter(counted=False).exists())
    assert tallies(campaign) == {FIRST: (5, 2, 0)}


def test_a_message_that_never_left_cannot_be_opened(api, workers):
    user = api.user(tokens=[])["userId"]
    campaign = Campaign(api, [user], track=True).start()
    campaign.reaches("finished", workers)

    assert report(api, last_id(api, user)).status_code == 204
    assert not Engagement.objects.exists()
    assert report(api, last_id(api, user), "converted").json()["field"] == "kind"
    assert report(api, "ntf_" + 24 * "0").json()["code"] == "unknown_notification"
