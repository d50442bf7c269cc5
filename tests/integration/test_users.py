import pytest

from notifier.models import Address, Notification, Suppression
from notifier.people import hashes, suppressions


def test_put_changes_only_the_fields_given(api):
    first = {
        "email": "a@example.com",
        "emailVerified": True,
        "locale": "pt_br",
        "attributes": {"a": 1, "b": 2},
    }
    api.call("PUT", "/users/a%2Fb c", first)
    user = api.call(
        "PUT", "/users/a%2Fb c", {"phone": "+1 (202) 555-0143", "attributes": {"a": None, "c": 3}}
    )

    assert (user["userId"], user["locale"], user["phone"]) == ("a/b c", "pt-BR", "+12025550143")
    assert (user["emailVerified"], user["attributes"]) == (True, {"b": 2, "c": 3})
    assert not api.call("PUT", "/users/a%2Fb c", {"email": "b@example.com"})["emailVerified"]
    assert api.call("PUT", "/users/a%2Fb c", {"email": None})["email"] is None


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"email": "nobody"}, "email"),
        ({"timezone": "Mars/Olympus"}, "timezone"),
        ({"quietHours": {"start": "25:00", "end": "06:00"}}, "quietHours.start"),
        ({"phoneVerified": True}, "phoneVerified"),
        ({"emailVerified": "yes"}, "emailVerified"),
    ],
)
def test_a_bad_field_is_named_and_creates_no_user(api, body, field):
    assert api.request("PUT", "/users/1", body).json()["field"] == field
    assert api.request("GET", "/users/1").status_code == 404


def test_a_token_belongs_to_whoever_registered_it_last(api):
    first, second = api.user(tokens=["shared/1"]), api.user(tokens=["shared/1"])

    assert api.get(f"/users/{first['userId']}")["devices"] == []
    assert len(api.get(f"/users/{second['userId']}")["devices"]) == 1
    api.call("DELETE", f"/users/{second['userId']}/devices/shared%2F1")
    assert api.get(f"/users/{second['userId']}")["devices"] == []


def test_a_star_sets_every_type_that_can_be_switched_off(api):
    user = api.user()
    api.prefer(user, "order_shipped", "email", True)
    in_effect = api.prefer(user, "*", "email", False)

    on_email = {p["type"] for p in in_effect if p["channel"] == "email" and p["enabled"]}
    assert on_email == {"login_code", "payment_charged", "security_alert"}
    choice = {"type": "login_code", "channel": "sms", "enabled": False}
    assert api.request("PUT", f"/users/{user['userId']}/preferences", choice).status_code == 422


def test_erasing_keeps_only_suppressions_as_hashes(api, workers, sandbox):
    user = api.user()
    workers.finish(api, api.notify(user, "order_shipped", {"orderId": 1}))
    api.notify(user, "order_shipped", {"orderId": 2})
    suppressions.note_complaint(user["email"].upper())

    api.call("DELETE", f"/users/{user['userId']}")
    workers.step()

    assert len(sandbox.messages()) == 2
    assert not Address.objects.exists()
    assert not Notification.objects.exists()
    assert Suppression.objects.get().digest == hashes.of_address(user["email"])


def test_history_is_paged_newest_first(api):
    user, type = api.user(), api.define()
    ids = [api.notify(user, type) for _ in range(5)]
    path, seen = (
        f"/users/{user['userId']}/notifications?limit=2&since=2020-01-01T00:00:00+00:00",
        [],
    )
    while path:
        page = api.request("GET", path)
        seen += [line["notificationId"] for line in page.json()]
        path = page.get("Link", "").removeprefix("<https://notifier.example").partition(">")[0]

    assert seen == ids[::-1]
