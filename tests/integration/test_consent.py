"""Categories, the rule for choices, evidence, and opt-outs that outlive an erasure."""

import pytest
from django.test import Client

from notifier.models import HashedPreference, NotificationType, Recipient
from notifier.notifications import person_export
from tests.harness.api import outcomes
from tests.harness.staff import form_data, staff_client, text_of


@pytest.fixture
def offers(api):
    return api.define(["push", "email", "sms"], priority="bulk")


@pytest.fixture
def reached(api, workers):
    """Sends a type, and returns the channels on which it went."""

    def reached(user, type, **more):
        lines = outcomes(workers.finish(api, api.notify(user, type, **more)))
        assert {reason for _, _, reason in lines} <= {None, "opted_out", "no_address"}
        return {channel for channel, _, reason in lines if not reason}

    return reached


def put(api, user, body):
    return api.request("PUT", f"/users/{user['userId']}/preferences", body)


def test_an_opt_out_of_marketing_covers_a_type_that_is_added_later(api, reached):
    user = api.user()
    api.prefer(user, "marketing", "push", False)

    assert reached(user, api.define(["push", "sms"], priority="bulk")) == {"sms"}
    assert reached(user, api.define(priority="bulk", category=None)) == {"push"}
    assert reached(user, api.define(priority="bulk", category="news")) == {"push"}
    assert reached(user, api.define(category="marketing")) == set()
    assert reached(user, api.define()) == {"push"}
    categories = {type["key"]: type["category"] for type in api.get("/types")}
    assert (categories["marketing"], categories["weekly_digest"]) == ("marketing", None)


def test_switching_everything_on_lifts_only_its_own_off(api, reached, offers):
    user, ordinary = api.user(), api.define()
    never_asked, asked = (api.define(defaultEnabled=False) for _ in range(2))
    api.prefer(user, asked, "push", True)
    api.prefer(user, "marketing", "push", False)
    api.prefer(user, "*", "push", False)
    api.prefer(user, "*", "push", True)

    got = [type for type in (offers, never_asked, asked, ordinary) if "push" in reached(user, type)]
    assert got == [ordinary]


def test_switching_every_channel_on_leaves_a_channel_that_is_off(api, reached, offers):
    user = api.user()
    api.prefer(user, "marketing", "sms", False)
    api.prefer(user, "*", "email", False)
    api.prefer(user, "marketing", "*", True)

    assert reached(user, offers) == {"push"}


def test_one_click_switches_off_the_category(api, sandbox, reached, offers):
    user = api.user()
    reached(user, offers, channels=["email"])
    Client().post(sandbox.messages()[0]["headers"]["List-Unsubscribe"].strip("<>"))

    assert reached(user, api.define(["email", "push"], priority="bulk")) == {"push"}


@pytest.mark.parametrize("way_back", ["put", "import", "send"])
def test_opt_outs_return_with_an_erased_user_id(api, reached, offers, way_back):
    user = api.user()
    path = f"/users/{user['userId']}"
    api.prefer(user, "*", "*", False)
    for _ in range(2):
        api.call("DELETE", path)
        if way_back == "import":
            api.call("POST", "/users/import", raw=f"userId\n{path[7:]}\n", content_type="text/csv")
        elif way_back == "send":
            assert reached(user, offers, to={"email": "new@example.com"}) == set()
        api.call("PUT", path, {"email": "new@example.com", "phone": "+12025550199"})
        api.call("POST", f"{path}/devices", {"token": "new", "platform": "fcm"})

        assert reached(user, offers) == set()

    [change] = api.get(path)["preferenceChanges"]
    assert (change["channel"], change["source"]) == ("*", "Kept for this user id")
    api.prefer(user, "*", "*", True)
    assert reached(user, offers) == {"push", "email", "sms"}


def test_opt_outs_stay_with_addresses_that_came_after_them(api, reached, offers):
    user, addresses = (
        api.user(email=None, phone=None),
        {"email": "a@example.com", "phone": "+12025550143"},
    )
    api.prefer(user, "marketing", "*", False)
    api.call("PUT", f"/users/{user['userId']}", addresses)
    api.call("DELETE", f"/users/{user['userId']}")

    assert reached(api.user(**addresses), offers) == {"push"}
    kept = str(list(HashedPreference.objects.values()))
    assert not any(name in kept for name in (user["userId"], *addresses.values()))


def test_a_list_of_choices_is_made_in_order_or_not_at_all(api, reached, offers):
    user = api.user()
    choices = [
        {"type": "*", "channel": "*", "enabled": False},
        {"type": offers, "channel": "sms", "enabled": True},
    ]
    for fault in ({"type": "nothing"}, {"channel": "fax"}, {"type": "login_code"}):
        refused = put(api, user, [*choices, choices[0] | fault])
        assert (refused.status_code, refused.json()["field"]) == (422, f"[2].{min(fault)}")
    assert put(api, user, choices * 51).status_code == 422
    assert reached(user, offers) == {"push", "email", "sms"}

    assert put(api, user, choices).status_code == 200
    assert reached(user, offers) == {"sms"}


def test_evidence_is_kept_once_with_each_choice(api):
    user = api.user()
    choice = {"type": "marketing", "channel": "sms", "enabled": True}
    first, second = {"form": "<b>Sign-up</b>", "items": [1]}, {"form": "Checkout"}
    for evidence in (first, first, None, second):
        assert put(api, user, choice | {"evidence": evidence}).status_code == 200
    too_large = put(api, user, choice | {"evidence": {"text": "é" * 510}}).json()

    person = Recipient.objects.get()
    changes = person_export.export(person)["preferenceChanges"]
    assert [change["evidence"] for change in changes] == [second, first]
    assert (too_large["field"], "1,024 bytes" in too_large["detail"]) == ("evidence", True)
    page = staff_client("Support").get(f"/admin/notifier/recipient/{person.pk}/change/")
    assert "form: <b>Sign-up</b> items: [1]" in text_of(page)


def test_categories_do_not_nest(api, offers):
    body = api.get(f"/types/{offers}")
    api.define(category="news")

    def save(key, **changes):
        given = {name: value for name, value in body.items() if name != "category"}
        answer = api.request("PUT", f"/types/{key}", given | changes).json()
        return answer.get("field") or f"in {answer['category']}"

    assert save("inner", category=offers) == "category"
    assert save("news", category="marketing") == "category"
    assert save("marketing", category="news") == "category"
    assert save("odd", category="*") == "category"
    assert [save("news"), save("other")] == ["in news", "in marketing"]


def test_the_admin_form_keeps_a_bulk_type_without_a_category(api):
    staff, pages = staff_client(), "/admin/notifier/notificationtype"
    url = f"{pages}/{NotificationType.objects.get(key='weekly_digest').pk}/change/"
    form = form_data(staff.get(url))

    for changes, category in [({}, None), ({"category": ""}, "marketing")]:
        assert staff.post(url, form_data(staff.get(url)) | changes).status_code == 302
        assert api.get("/types/weekly_digest")["category"] == category
    assert form["category"] == "(none)"


def test_an_unsubscribe_of_an_address_ends_marketing_alone_and_creates_no_user(
    api, reached, offers
):
    entry = {"address": "ana@example.com", "cause": "unsubscribe"}
    assert [api.request("POST", "/suppressions", entry).status_code for _ in "12"] == [201, 200]
    assert not Recipient.objects.exists()
    [told] = api.get("/changes")["changes"]
    assert (told["kind"], told["cause"], told["type"]) == (
        "suppression",
        "unsubscribe",
        "marketing",
    )

    user = api.user(email="Ana@example.com")
    assert reached(user, offers) == {"push", "sms"}
    assert reached(user, api.define(["email"])) == {"email"}

    lift = "/suppressions?address=ana@example.com"
    api.call("POST", "/suppressions", entry | {"cause": "dead_address"})
    assert [api.request("DELETE", lift).status_code for _ in "12"] == [204, 404]
    assert reached(user, offers) == {"push", "sms"}
    api.call("DELETE", f"{lift}&cause=unsubscribe")
    assert reached(user, offers) == {"push", "sms", "email"}


def test_support_reads_which_choice_stopped_a_message(api, workers, offers):
    user = api.user()
    api.prefer(user, "marketing", "*", False)
    api.prefer(user, "*", "push", True)
    workers.finish(api, api.notify(user, offers, channels=["push"]))

    page = staff_client("Support").get(
        f"/admin/notifier/recipient/{Recipient.objects.get().pk}/change/"
    )
    assert "Not sent: turned off marketing messages on every channel on" in text_of(page)
