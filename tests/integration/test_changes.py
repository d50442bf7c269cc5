"""The feed of changes to consent."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from hashlib import sha256

from django.db import connection, transaction
from django.utils import timezone

from notifier import cleanup
from notifier.models import ConsentChange
from notifier.people import suppressions


def brief(answer):
    return [(c["kind"], c["userId"], c["address"], c["enabled"]) for c in answer["changes"]]


def test_each_kind_comes_once_and_in_order(api, workers):
    user = api.user(tokens=["dead-1"])
    for _ in range(2):
        api.prefer(user, "marketing", "sms", False)
        suppressions.note_stop(user["phone"], "+1")
        suppressions.note_complaint("Stranger@example.com")
        workers.finish(api, api.notify(user, api.define()))
    suppressions.note_start(user["phone"], "+1")

    first = api.get("/changes?limit=2")
    rest = api.get(f"/changes?after={first['next']}")
    assert brief(first) + brief(rest) == [
        ("preference", user["userId"], None, False),
        ("suppression", user["userId"], user["phone"], False),
        ("suppression", None, None, False),
        ("dead_token", user["userId"], "dead-1", False),
        ("suppression", user["userId"], user["phone"], True),
    ]
    assert rest["changes"][0]["addressHash"] == sha256(b"stranger@example.com").hexdigest()
    assert api.get(f"/changes?after={rest['next']}") == {"changes": [], "next": rest["next"]}


def test_a_change_that_commits_late_is_not_skipped(api):
    late, early = api.user(), api.user()

    def change_and_read():
        api.prefer(early, "marketing", "sms", False)
        answer = api.get("/changes")
        connection.close()
        return answer

    with transaction.atomic(), ThreadPoolExecutor() as thread:
        suppressions.note_complaint(late["email"])
        first = thread.submit(change_and_read).result()

    second = api.get(f"/changes?after={first['next']}")
    assert [[c["userId"] for c in a["changes"]] for a in (first, second)] == [
        [early["userId"]],
        [late["userId"]],
    ]


def test_an_erased_person_is_not_in_it(api):
    user = api.user()
    api.prefer(user, "marketing", "sms", False)
    suppressions.note_complaint(user["email"])
    api.call("DELETE", f"/users/{user['userId']}")

    assert brief(api.get("/changes")) == [("suppression", None, None, False)]


def test_a_cursor_that_has_fallen_behind_retention_is_told_so(api):
    for number in range(4):
        suppressions.note_complaint(f"{number}@example.com")
    behind, level = api.get("/changes?limit=1")["next"], api.get("/changes")["next"]
    ConsentChange.objects.update(at=timezone.now() - timedelta(days=100))
    assert cleanup.run()
    suppressions.note_complaint("new@example.com")

    assert api.request("GET", f"/changes?after={behind}").json()["code"] == "cursor_expired"
    assert len(api.get(f"/changes?after={level}")["changes"]) == 1
    for cursor in ("999", "x"):
        assert api.request("GET", f"/changes?after={cursor}").json()["field"] == "after"
