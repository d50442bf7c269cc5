"""`GET /me/stream`, served by a site in another process than the one that makes the changes."""

import pytest
import requests
from django.db import connection

from config.site.unread import STREAMS_PER_PERSON
from notifier.api import api_keys
from notifier.models import Scope
from tests.factories import CallerFactory
from tests.harness.api import Api
from tests.harness.inbox import as_user, inbox_campaign, inbox_type, unread_counts
from tests.harness.site import running_site
from tests.harness.waiting import wait_until

_OF_THE_SITE = "application_name = 'site'"


@pytest.fixture(scope="module")
def site(django_db_setup):
    with running_site() as site:
        yield site


@pytest.fixture
def watch(site, api):
    def watch(user_id, issuer=api, **options):
        return unread_counts(site.url, as_user(issuer, user_id, **options).key)

    return watch


def sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall()


def test_each_change_reaches_the_streams_of_its_person_alone(api, workers, watch):
    asha, ben, type = api.user(), api.user(), inbox_type(api)
    workers.finish(api, api.notify(asha, type))
    tabs, bens = [watch(asha["userId"]), watch(asha["userId"])], watch(ben["userId"])
    inbox = f"/users/{asha['userId']}/inbox"

    def heard():
        return [next(tab) for tab in tabs]

    assert (heard(), next(bens)) == ([1, 1], 0)
    second = workers.finish(api, api.notify(asha, type))["notificationId"]
    assert heard() == [2, 2]
    api.call("POST", f"{inbox}/read", {"all": True})
    assert heard() == [0, 0]
    api.call("POST", f"{inbox}/unread", {"all": True})
    assert heard() == [2, 2]
    api.call("DELETE", f"/notifications/{second}?withdraw=true")
    assert heard() == [1, 1]
    secret = {
        "secret": True,
        "channels": ["push"],
        "templates": {"en": {"push": {"title": "a", "body": "b"}}},
    }
    api.call("PUT", f"/types/{type}", {"priority": "transactional"} | secret)
    assert heard() == [0, 0]
    workers.finish(api, api.notify(ben, inbox_type(api)))
    assert next(bens) == 1


def test_a_campaign_and_its_withdrawal_reach_streams_that_hold_no_thread_or_session(
    api, workers, site, watch
):
    def held():
        [server] = [each for each in site.process.children() if each.net_connections("tcp")]
        return server.num_threads() + sql("SELECT count(*) FROM pg_stat_activity")[0][0]

    fans = api.crowd(900)
    assert next(watch(fans[0])) == 0
    before = held()
    streams = [watch(fan) for fan in fans[::20]]
    assert {next(stream) for stream in streams} == {0}
    assert held() < before + 10

    campaign = inbox_campaign(api, fans).start()
    campaign.reaches("finished", workers)
    assert {next(stream) for stream in streams} == {1}
    campaign.do("cancel", {"withdraw": True})
    assert {next(stream) for stream in streams} == {0}


def test_a_change_that_nobody_heard_is_found_when_the_database_is_back(api, workers, watch):
    user = api.user()
    workers.finish(api, api.notify(user, inbox_type(api)))
    stream = watch(user["userId"])
    assert next(stream) == 1

    sql("UPDATE notifier_inboxitem SET read_at = now() RETURNING 1")
    assert sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {_OF_THE_SITE}")

    assert next(stream) == 0


def test_a_stream_ends_with_its_token(api, watch):
    erased, kept = api.user()["userId"], api.user()["userId"]
    key, secret = api_keys.issue(CallerFactory(), [Scope.USERS])
    streams = [watch(erased), watch(kept, Api(secret))]
    assert [next(stream) for stream in streams] == [0, 0]

    api.call("DELETE", f"/users/{erased}")
    assert list(streams[0]) == []
    api_keys.revoke(key)
    assert list(streams[1]) == []
    assert list(watch(kept, ttlSeconds=4)) in ([0], [])


def test_one_person_cannot_take_every_stream_and_a_closed_one_makes_room(api, site, watch):
    user_id = api.user()["userId"]
    streams = [watch(user_id) for _ in range(STREAMS_PER_PERSON)]
    headers = {"Authorization": f"Bearer {as_user(api, user_id).key}"}

    def status():
        with requests.get(f"{site.url}/me/stream", headers=headers, stream=True, timeout=60) as got:
            return got.status_code

    assert status() == 429
    assert next(watch(api.user()["userId"])) == 0
    next(streams[0])
    streams[0].close()
    wait_until(lambda: status() == 200, interval=0.5)


def test_a_large_body_is_refused_before_it_is_read(site):
    refused = requests.post(f"{site.url}/me/devices", data=bytes(70_000), timeout=60)

    assert (refused.status_code, refused.json()["detail"]) == (413, "The body may take 64 KB here.")
