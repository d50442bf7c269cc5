"""What an app's backend does with an inbox."""

from urllib.parse import quote

import pytest
from django.db import connection, transaction
from requests.utils import parse_header_links

from notifier.api import api_keys
from notifier.models import Scope
from tests.factories import CallerFactory
from tests.harness.api import Api, in_seconds
from tests.harness.inbox import bodies, inbox_type, items


@pytest.fixture
def send(api, workers):
    type = inbox_type(api, {"title": "", "body": "{{ text }}"})

    def send(user_id, texts, **more):
        api.call("PUT", f"/users/{quote(user_id, safe='')}", {})
        for text in texts:
            api.notify({"userId": user_id}, type, {"text": text}, **more)
        workers.run_until(lambda: more or set(texts) <= set(bodies(api, user_id)))

    return send


def test_pages_stay_whole_while_items_arrive(api, send):
    send("a/b", "12345")
    path, pages = "/users/a%2Fb/inbox?limit=2", []
    while path:
        response = api.request("GET", path)
        pages.append([item["body"] for item in response.json()])
        links = parse_header_links(response.headers.get("Link", ""))
        path = links and "/users/" + links[0]["url"].partition("/users/")[2]
        send("a/b", [f"new {len(pages)}"])

    assert pages == [["5", "4"], ["3", "2"], ["1"]]


def test_a_scheduled_item_is_the_newest_when_it_comes(api, workers, send):
    send("asha", ["later"], sendAt=in_seconds(600))
    send("asha", ["now"])
    workers.skip_waits()

    workers.run_until(lambda: len(bodies(api, "asha")) == 2)

    assert bodies(api, "asha") == ["later", "now"]


def test_reading_and_archiving_change_one_persons_items_once(api, send):
    send("asha", "123")
    send("ben", "4")
    [third, second, _], [bens] = items(api, "asha"), items(api, "ben")

    def mark(how, *chosen):
        body = {"itemIds": [item["itemId"] for item in chosen]} if chosen else {"all": True}
        return api.call("POST", f"/users/asha/inbox/{how}", body)["count"]

    assert api.call("POST", "/users/asha/inbox/read", {"itemIds": []}) == {"count": 3}
    assert mark("read", third, bens) == 2
    read_at = items(api, "asha")[0]["readAt"]
    assert bodies(api, "asha", "?unread=true") == ["2", "1"]
    assert mark("archive", second) == mark("archive", second) == 1
    assert [bodies(api, "asha"), bodies(api, "asha", "?archived=true")] == [["3", "1"], ["2"]]
    assert mark("read") == 0
    assert items(api, "asha")[0]["readAt"] == read_at is not None
    mark("archive")
    assert [items(api, "asha"), items(api, "ben")] == [[], [bens]]


def test_marking_all_stops_at_the_newest_item_that_was_seen(api, send):
    send("asha", "12")
    [seen, oldest] = items(api, "asha")
    send("asha", "3")

    def mark(how, **body):
        return api.call("POST", f"/users/asha/inbox/{how}", body)["count"]

    assert mark("read", all=True, before=seen["itemId"]) == 1
    assert bodies(api, "asha", "?unread=true") == ["3"]
    assert mark("unread", itemIds=[oldest["itemId"]]) == 2
    assert bodies(api, "asha", "?unread=true") == ["3", "1"]
    assert mark("archive", all=True, before=oldest["itemId"]) == 1
    assert mark("unread", all=True) == 2
    assert bodies(api, "asha", "?unread=true") == ["3", "2"]


def test_no_plan_scans_a_day_that_was_small_when_it_was_made(api, send):
    send("asha", "1")
    scans = "SELECT sum(seq_scan) FROM pg_stat_xact_user_tables WHERE relname LIKE '%inboxitem%'"
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("ANALYZE notifier_inboxitem")
        cursor.execute(scans)
        before = cursor.fetchone()
        assert api.call("POST", "/users/asha/inbox/read", {"all": True}) == {"count": 0}
        assert bodies(api, "asha") == ["1"]
        cursor.execute(scans)
        assert cursor.fetchone() == before


@pytest.mark.parametrize("path", ["/users/asha/inbox", "/users/asha/inbox/unread"])
def test_the_etag_holds_until_the_answer_changes(api, send, path):
    def status_with(earlier):
        return api.request("GET", path, headers={"If-None-Match": earlier["ETag"]}).status_code

    send("asha", "1")
    first = api.request("GET", path)
    send("ben", "2")
    assert (status_with(first), first["Cache-Control"]) == (304, "private, no-cache")
    send("asha", "3")
    second = api.request("GET", path)
    assert status_with(first) == 200
    api.call("POST", "/users/asha/inbox/read", {"all": True})
    assert status_with(second) == 200


def test_bad_requests_are_refused_by_name(api, send):
    send("asha", "1")
    item = items(api, "asha")[0]

    def refusal(method, path, body=None):
        response = api.request(method, path, body)
        return response.status_code, response.json()["field"]

    for body in [{}, {"all": False}, {"all": True, "itemIds": []}, {"itemIds": item["itemId"]}]:
        assert refusal("POST", "/users/asha/inbox/read", body) == (422, "itemIds")
    too_many, wrong = [item["itemId"]] * 1001, [item["notificationId"]]
    assert refusal("POST", "/users/asha/inbox/read", {"itemIds": too_many}) == (422, "itemIds")
    assert refusal("POST", "/users/asha/inbox/archive", {"itemIds": wrong}) == (422, "itemIds[0]")
    both = {"itemIds": [], "before": item["itemId"]}
    assert refusal("POST", "/users/asha/inbox/unread", both) == (422, "before")
    assert refusal("GET", "/users/asha/inbox?unread=maybe") == (422, "unread")
    assert refusal("GET", "/users/nobody/inbox") == (404, "userId")
    assert items(api, "asha") == [item]
    sender = Api(api_keys.issue(CallerFactory(), [Scope.SEND])[1])
    assert sender.request("GET", "/users/asha/inbox").status_code == 403
