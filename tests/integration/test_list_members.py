"""Lists by email, and changes to some of a list's members."""

import pytest

from campaigns.lists import api as lists_api
from campaigns.lists import reading
from notifier.models.uploads import Upload
from tests.integration.test_lists import members
from tests.integration.test_upload_order import held_by_another_worker, queue, states


def put(api, file):
    return api.call("PUT", "/lists/a", raw=file, content_type="text/csv")


def change(api, **sides):
    return api.call("POST", "/lists/a/members", sides)


def test_an_email_names_everyone_who_has_it_now(api):
    one, twin, moved = (api.user(email="Ann@example.com")["userId"] for _ in range(3))
    api.call("PUT", f"/users/{moved}", {"email": "new@example.com"})

    report = put(api, "E-mail Address,prize\nann@EXAMPLE.com,cup\nnobody@example.com,\nann,\n")

    assert (members("a"), report["sharedMailboxes"], report["columns"]) == (
        {one, twin},
        1,
        ["prize"],
    )
    assert [(row["row"], row["field"]) for row in report["refused"]] == [(3, "email"), (4, "email")]
    assert api.get(f"/users/{twin}")["listRows"] == {"a": {"prize": "cup"}}


def test_an_id_counts_before_an_email(api):
    a, b, c = api.user(), api.user(), api.user()

    report = put(api, f"Email\nuserId,email\n{a['userId']},{b['email']}\n,{c['email']}\n")

    assert (members("a"), report["refused"]) == ({a["userId"], c["userId"]}, [])


def test_an_upload_by_email_waits_for_the_users_before_it(workers):
    users = queue("userId,email\n1,a@example.com\n2,a@example.com\n")
    queue("email\na@example.com\n", "a")
    with held_by_another_worker(users):
        workers.step()
        assert states() == ["waiting", "waiting"]

    workers.run_until(lambda: states() == ["finished", "finished"])
    assert members("a") == {"1", "2"}
    assert Upload.objects.get(target="a").counts["shared mailboxes"] == 1


def test_members_come_and_go_and_a_repeat_changes_nothing(api):
    stays, leaves, joins = api.crowd(3)
    by_mail = api.user()
    put(api, f"userId,n\n{stays},1\n{leaves},2\n{by_mail['userId']},3\n")
    sides = {
        "add": [stays, {"userId": joins, "m": 4}],
        "remove": [leaves, {"email": by_mail["email"]}],
    }

    first, again = change(api, **sides), change(api, **sides)

    assert [(r["added"], r["removed"], r["size"]) for r in (first, again)] == [(1, 2, 2), (0, 0, 2)]
    assert (members("a"), again["columns"]) == ({stays, joins}, ["n", "m"])
    rows = [api.get(f"/users/{user}")["listRows"]["a"] for user in (stays, joins)]
    assert rows == [{"n": "1"}, {"m": 4}]


def test_a_bad_item_spoils_no_other(api):
    [a] = api.crowd(1)
    api.call("PUT", "/lists/a", {"userIds": []})
    bad = ["stranger", None, {}, "a\0", [], {"email": 1}, {"userId": a, "x": "\0"}]

    report = change(api, add=[*bad, {"userId": a, "n": 2**70}], remove=["stranger"])

    refused = [(row["field"].split(".")[0], row["row"]) for row in report["refused"]]
    assert sorted(refused) == [*(("add", n) for n in range(1, 9)), ("remove", 1)]
    assert members("a") == {a}


@pytest.mark.parametrize(
    ("key", "body", "status"),
    [
        ("a", {"add": ["1", "2"], "remove": ["1"]}, 422),
        ("a", {"add": ["1"] * (lists_api.MAX_CHANGES + 1)}, 422),
        ("a", {"userIds": ["1"]}, 422),
        ("missing", {"add": ["1"]}, 404),
    ],
)
def test_a_refused_change_leaves_the_list_as_it_was(api, key, body, status):
    api.call("POST", "/users/import", raw="userId\n1\n2\n", content_type="text/csv")
    api.call("PUT", "/lists/a", {"userIds": []})

    assert api.request("POST", f"/lists/{key}/members", body).status_code == status
    assert members("a") == set()


def test_someone_erased_just_as_they_are_added_does_not_stay(api, monkeypatch):
    kept, erased = api.crowd(2)
    api.call("PUT", "/lists/a", {"userIds": []})
    owners = reading.owners

    def then_erase(entries):
        found = owners(entries)
        if found:
            api.call("DELETE", f"/users/{erased}")
        return found

    monkeypatch.setattr(reading, "owners", then_erase)

    assert change(api, add=[kept, {"userId": erased, "n": 1}])["size"] == 1
    assert members("a") == {kept}
