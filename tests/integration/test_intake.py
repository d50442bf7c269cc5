import json

import pytest

from notifier.api import api_keys
from notifier.models import Notification, Recipient, Scope
from tests.factories import CallerFactory
from tests.harness.api import Api, in_seconds


@pytest.fixture
def order(api):
    user_id = api.user()["userId"]
    return {
        "userId": user_id,
        "type": "order_shipped",
        "data": {"orderId": 1},
        "idempotencyKey": "k",
    }


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("change", "code", "field"),
    [
        ({"userId": "nobody"}, "unknown_user", "userId"),
        ({"userId": True}, "invalid", "userId"),
        ({"type": "nothing"}, "unknown_type", "type"),
        ({"data": {}}, "missing_variable", "data.orderId"),
        ({"data": {"orderId": None}}, "missing_variable", "data.orderId"),
        ({"data": []}, "invalid", "data"),
        ({"data": {"orderId": "Al\0ex"}}, "invalid", "data.orderId"),
        ({"data": {"orderId": 1, "Al\0ex": 1}}, "invalid", "data.Al\ufffdex"),
        ({"data": {"orderId": "\ud800"}}, "invalid", "data.orderId"),
        ({"data": {"orderId": float("nan")}}, "invalid", "data.orderId"),
        ({"data": {"orderId": "x" * 5000}}, "template_error", "data"),
        ({"data": nested(20)}, "invalid", "data" + ".a" * 15),
        ({"idempotencyKey": None}, "invalid", "idempotencyKey"),
        ({"sendAt": "2027-01-01T09:00:00"}, "invalid", "sendAt"),
        ({"expiresAt": "2020-01-01T09:00:00Z"}, "invalid", "expiresAt"),
        ({"channels": ["fax"]}, "invalid", "channels[0]"),
        ({"channels": ["sms"]}, "no_template", "channels"),
        ({"to": {"phone": "7700900123"}}, "invalid", "to.phone"),
        ({"priority": "high"}, "unknown_field", "priority"),
    ],
)
def test_bad_input_names_its_field_and_stores_nothing(api, order, change, code, field):
    response = api.request("POST", "/notifications", order | change)

    assert (response.status_code, response["Content-Type"]) == (422, "application/problem+json")
    assert (response.json()["code"], response.json()["field"]) == (code, field)
    assert not Notification.objects.exists()


@pytest.mark.parametrize(
    ("raw", "status"),
    [
        ("{", 400),
        (b"\xff", 400),
        ("[" * 100_000, 400),
        ("null", 422),
        ("[]", 422),
        (" " * 2**21, 413),
    ],
    ids=["cut short", "not UTF-8", "deep", "null", "a list", "large"],
)
def test_unreadable_bodies_are_refused(api, raw, status):
    assert api.request("POST", "/notifications", raw=raw).status_code == status


def test_a_repeat_gets_the_same_id_and_other_data_is_refused(api, order):
    first = api.call("POST", "/notifications", order)
    changed = api.request("POST", "/notifications", order | {"data": {"orderId": 2}})

    assert api.call("POST", "/notifications", order) == first
    assert (changed.status_code, changed.json()["code"]) == (422, "idempotency_conflict")


def test_idempotency_belongs_to_the_caller_and_not_to_its_key(order):
    shop, other = CallerFactory.create_batch(2)
    ids = [
        Api(api_keys.issue(caller, [Scope.SEND])[1]).call("POST", "/notifications", order)
        for caller in (shop, shop, other)
    ]
    assert ids[0] == ids[1] != ids[2]


def test_one_bad_item_spoils_no_other_in_a_batch(api, order):
    items = [order, order | {"userId": "nobody"}, None, order | {"data": {"x": "\0"}}, order]
    results = api.call("POST", "/notifications/batch", {"notifications": items})["results"]

    assert results[0] == results[4]
    assert [r["error"]["code"] for r in results[1:4]] == ["unknown_user", "invalid", "invalid"]
    assert Notification.objects.count() == 1


def test_a_refused_sign_up_creates_no_user(api):
    body = {
        "userId": 7,
        "type": "login_code",
        "idempotencyKey": "k",
        "to": {"phone": "+12025550143"},
    }

    assert api.request("POST", "/notifications", body).status_code == 422
    assert not Recipient.objects.exists()


def test_keys_are_scoped_revocable_and_limited():
    key, secret = api_keys.issue(CallerFactory(), [Scope.TYPES], requests_per_minute=3)
    api = Api(secret)

    assert secret not in json.dumps([key.digest, key.prefix])
    assert api.request("GET", "/users/1").json()["code"] == "missing_scope"
    answers = [api.request("GET", "/types/login_code") for _ in range(7)]
    assert answers[0].status_code == 200
    assert 1 <= int(next(a for a in answers if a.status_code == 429)["Retry-After"]) <= 61
    api_keys.revoke(key)
    assert api.request("GET", "/types/login_code").status_code == 401


def test_only_its_caller_can_cancel_a_notification(api, workers, sandbox, order):
    notification_id = api.call("POST", "/notifications", order | {"sendAt": in_seconds(3600)})[
        "notificationId"
    ]
    path = f"/notifications/{notification_id}"
    other = Api(api_keys.issue(CallerFactory(), Scope.values)[1])

    assert other.request("DELETE", path).status_code == 403
    assert api.call("DELETE", path)["status"] == "cancelled"
    workers.step()
    assert Notification.objects.get().finished_at
    assert api.get(path)["status"] == "cancelled"
    assert sandbox.messages() == []


def test_the_api_describes_itself_without_a_cdn(client):
    paths = client.get("/openapi.json").json()["paths"]

    assert {"/notifications", "/users/import", "/types/{key}"} <= paths.keys()
    assert b"https://" not in client.get("/docs").content


def test_a_key_with_another_send_time_is_a_conflict(api):
    body = {"userId": api.user()["userId"], "type": api.define()}

    def statuses(key, *times):
        bodies = (body | {"idempotencyKey": key, "sendAt": at and in_seconds(at)} for at in times)
        return [api.request("POST", "/notifications", each).status_code for each in bodies]

    assert statuses("later", 3600, 3620, 7200, None) == [202, 202, 422, 422]
    assert statuses("now", None, -7200, 10, 3600) == [202, 202, 202, 422]
