"""The harness holds every answer in these tests to the OpenAPI. Here are the rarer fields."""

import pytest
from jsonschema_rs import ValidationError

from notifier.models import Caller
from notifier.people import suppressions
from tests.harness.contract import check_component
from tests.harness.receiver import running_receiver


def test_a_user_with_everything_is_described(api):
    user = api.user(quietHours={"start": "22:00", "end": "08:00"})
    path, match = f"/users/{user['userId']}", api.match([user["userId"]])
    api.call("PUT", "/lists/fans", {"userIds": [user["userId"]]})
    api.call("PUT", path, {"phone": None})
    api.prefer(user, "*", "sms", False)
    suppressions.note_complaint(user["email"])

    document = api.get(path)
    assert document["entries"] == [
        {"matchId": match, "teams": [{"teamId": "1", "players": ["p1"]}]}
    ]
    assert (document["lists"], document["phone"], document["locale"]) == (["fans"], None, None)
    assert document["devices"][0].keys() == {"token", "platform", "app", "registeredAt"}
    assert document["otherAddresses"] == [
        {"channel": "sms", "address": user["phone"], "state": "removed"}
    ]
    with pytest.raises(ValidationError, match="surprise"):
        check_component("User", document | {"surprise": 1})


def test_a_problem_lists_its_errors(api):
    problem = api.request("POST", "/notifications", {"userId": []}).json()

    assert [error["field"] for error in problem["errors"]] == ["userId", "type", "idempotencyKey"]


def test_a_callback_is_described(api, workers):
    with running_receiver() as receiver:
        Caller.objects.update(callback_url=receiver.url)
        api.notify(api.user(), api.define())
        [call] = workers.run_until(lambda: receiver.calls)

    check_component("CallbackEvent", call.json)
    assert call.json["data"]["status"] == "sent"
