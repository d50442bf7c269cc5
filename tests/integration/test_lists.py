import pytest

from campaigns.lists import api as lists_api
from campaigns.lists import membership
from campaigns.lists.models import ListMember
from campaigns.lists.reading import ListRow
from notifier.imports.loading import ids
from tests.harness.campaigns import Campaign


def members(key):
    return set(
        ListMember.objects.filter(list__key=key).values_list("recipient__user_id", flat=True)
    )


def test_a_file_makes_a_list_and_names_the_rows_that_it_left_out(api):
    a, b, _ = api.crowd(3)
    file = f"Winners\n\nName;USER ID\nA;{a}\nB;{b}\nA;{a}\nC;stranger\nD;\n"
    report = api.call("PUT", "/lists/winners", raw=file, content_type="text/csv")

    assert (report["size"], report["duplicates"], report["refusedCount"]) == (2, 1, 2)
    assert [(row["row"], row["error"]) for row in report["refused"]] == [
        (7, "No user has this id."),
        (8, "Is missing."),
    ]
    assert members("winners") == {a, b}
    assert api.get("/lists/winners")["size"] == 2
    assert api.get(f"/users/{a}")["lists"] == ["winners"]


def test_replacing_leaves_exactly_the_new_members(api, monkeypatch):
    monkeypatch.setattr(ids, "_PAGE_BITS", 3)
    crowd = api.crowd(60)
    api.call("PUT", "/lists/other", {"userIds": crowd})
    for wanted in (crowd[::2], crowd[20:25] + crowd[50:53], crowd, []):
        assert api.call("PUT", "/lists/a", {"userIds": wanted})["size"] == len(wanted)
        assert members("a") == set(wanted)
    assert members("other") == set(crowd)


def test_a_bad_id_spoils_no_other(api):
    api.call("PUT", "/users/7", {})
    report = api.call("PUT", "/lists/a", {"userIds": [7, None, "a\0", "\ud800", {}, True]})

    assert [row["row"] for row in report["refused"]] == [2, 3, 4, 5, 6]
    assert members("a") == {"7"}


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ("userId\n", "no_rows"),
        ("userId\nstranger\n", "no_known_users"),
        ("name\nAnn\n", "missing_column"),
        ("email\na@example.com\n", "no_known_users"),
        ("userId\n{0}\n{0}\n{0}\n", "too_many_rows"),
    ],
)
def test_a_refused_file_leaves_the_list_as_it_was(api, monkeypatch, file, code):
    a, b = api.crowd(2)
    api.call("PUT", "/lists/a", {"userIds": [a]})
    monkeypatch.setattr(lists_api, "MAX_ROWS", 2)
    problem = api.request("PUT", "/lists/a", raw=file.format(b), content_type="text/csv").json()

    assert (problem["code"], members("a")) == (code, {a})


def test_a_replacement_that_fails_at_its_end_changes_nothing(api):
    a, b = api.crowd(2)
    api.call("PUT", "/lists/a", {"userIds": [a]})
    with pytest.raises(ZeroDivisionError):
        membership.replace("a", [ListRow(1, b)], pytest.fail, checkpoint=lambda _: 1 / 0)

    assert members("a") == {a}


def test_erasing_a_user_or_deleting_the_list_removes_members(api):
    a, b = api.crowd(2)
    api.call("PUT", "/lists/a", {"userIds": [a, b]})
    api.call("DELETE", f"/users/{a}")
    assert ListMember.objects.count() == 1

    api.call("DELETE", "/lists/a")
    assert not ListMember.objects.exists()
    assert api.request("GET", "/lists/a").json()["code"] == "unknown_list"


def test_an_erasure_shrinks_the_lists_and_audiences_that_held_the_person(api):
    erased, other = api.crowd(2)
    api.call("PUT", "/lists/both", {"userIds": [erased, other]})
    api.call("PUT", "/lists/one", {"userIds": [other]})
    campaign = Campaign(api, [erased, other])

    api.call("DELETE", f"/users/{erased}")

    assert [api.get(f"/lists/{key}")["size"] for key in ("both", "one")] == [1, 1]
    assert campaign.read()["audience"]["userCount"] == 1


def test_a_list_that_a_campaign_leaves_out_cannot_be_deleted(api):
    api.call("PUT", "/lists/a", {"userIds": api.crowd(1)})
    campaign = {
        "name": "Sale",
        "channel": "sms",
        "templates": {"en": {"sms": {"body": "Hello"}}},
        "audience": {"all": True, "excludeListIds": ["a"]},
    }
    api.call("POST", "/campaigns", campaign)

    assert api.request("DELETE", "/lists/a").json()["code"] == "list_in_use"
    assert len(members("a")) == 1
