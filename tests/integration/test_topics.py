"""Following topics."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, connections, transaction

from campaigns.models import Follower, RecipientList
from campaigns.topics.api import MAX_CHANGES
from notifier.api import api_keys
from notifier.people import recipients
from tests.factories import CallerFactory
from tests.harness.api import Api
from tests.harness.broadcasts import follow, request_for
from tests.harness.waiting import wait_until

PATH = "/topics/final/followers"


def followers(api, path=PATH):
    return [follower["userId"] for follower in api.get(path)]


def test_a_topic_exists_while_it_has_followers(api):
    ann, bob = api.crowd(2)

    assert follow(api, "final", [ann, bob, ann])["added"] == 2
    assert follow(api, "final", [ann])["added"] == 0
    follow(api, "cup%2Fnorth", [ann])
    assert api.get(f"/users/{ann}")["topics"] == ["cup/north", "final"]
    assert not RecipientList.objects.exists()

    assert follow(api, "final", remove=[ann, bob])["removed"] == 2
    assert follow(api, "final", remove=[ann])["removed"] == 0
    assert (followers(api), followers(api, "/topics/cup%2Fnorth/followers")) == ([], [ann])


def test_bad_items_are_refused_one_by_one(api):
    api.call("PUT", "/users/42", {})

    report = follow(api, "final", ["nobody", 42, {"userId": 42}, "a\0"], remove=["gone"])

    assert (report["added"], report["refusedCount"], followers(api)) == (1, 4, ["42"])
    assert [tuple(refused.values()) for refused in report["refused"]] == [
        (1, "add.userId", "No user has this id."),
        (3, "add.userId", "Must be a string or a whole number."),
        (4, "add.userId", "Must not contain control characters."),
        (1, "remove.userId", "No user has this id."),
    ]


def test_a_bad_request_changes_nothing(api):
    ann, bob = api.crowd(2)
    for body, field in [
        ({"add": [ann, bob], "remove": [bob]}, "remove"),
        ({"add": [ann] * (MAX_CHANGES + 1)}, "add"),
    ]:
        answer = api.request("POST", PATH, body)
        assert (answer.status_code, answer.json()["field"]) == (422, field)
    assert followers(api) == []


def test_followers_come_in_pages(api, settings):
    fans = [api.user()["userId"] for _ in range(3)]
    follow(api, "final", fans)

    first = api.request("GET", f"{PATH}?limit=2")
    link = first["Link"].removeprefix(f"<{settings.NOTIFIER_PUBLIC_URL}").partition(">")[0]
    last = api.request("GET", link)

    assert [each["userId"] for each in first.json() + last.json()] == fans[::-1]
    assert "Link" not in last


def test_an_erasure_takes_their_topics_even_one_that_is_being_added(api):
    ann, bob = api.crowd(2)
    follow(api, "cup", [ann])

    def add():
        try:
            return follow(api, "final", [ann, bob])
        finally:
            connections.close_all()

    def is_waiting():
        with connection.cursor() as cursor:
            cursor.execute("SELECT FROM pg_locks WHERE NOT granted")
            return cursor.rowcount

    with ThreadPoolExecutor() as pool:
        with transaction.atomic():
            recipients.erase(recipients.get(ann))
            adding = pool.submit(add)
            wait_until(is_waiting)
        assert adding.result()["added"] == 1
    assert list(Follower.objects.values_list("recipient__user_id", "topic")) == [(bob, "final")]


@pytest.mark.parametrize(("scope", "statuses"), [("users", (200, 403)), ("send", (403, 202))])
def test_following_and_broadcasting_have_their_own_scopes(api, scope, statuses):
    narrow = Api(api_keys.issue(CallerFactory(), [scope])[1])

    followed = narrow.request("POST", PATH, {})
    sent = narrow.request("POST", "/broadcasts", request_for(api.define()))

    assert (followed.status_code, sent.status_code) == statuses
