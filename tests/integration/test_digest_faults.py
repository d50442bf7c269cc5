"""Nothing that was accepted is lost to another item of its digest."""

import pytest

from notifier.models import Recipient
from tests.harness.api import in_seconds
from tests.harness.digests import digest_of, gathering

AMOUNTS = 'Hi {{ user.name }}:{% for i in items %} {{ i.amount | money("INR") }}{% endfor %}'


@pytest.fixture
def close(api, workers, sandbox):
    def text(item):
        workers.skip_waits()
        assert workers.finish(api, item)["status"] == "sent"
        [message] = sandbox.messages()
        return message["body"]

    return text


def test_a_bad_item_is_refused_though_the_template_uses_the_person(api, close):
    user, type = api.user(attributes={"name": "Ann"}), gathering(api, body=AMOUNTS)
    first, _ = (api.notify(user, type, {"amount": amount}) for amount in (10, 30))
    bad = {"userId": user["userId"], "type": type, "idempotencyKey": "b", "data": {"amount": "N/A"}}

    assert api.request("POST", "/notifications", bad).json()["code"] == "template_error"
    assert close(first) == "Hi Ann: ₹10.00 ₹30.00"


def test_a_bad_item_that_intake_could_not_see_is_left_out(api, close):
    user, type = api.user(), gathering(api, body=AMOUNTS)
    items = [api.notify(user, type, {"amount": amount}) for amount in ("N/A", 10, 30)]
    Recipient.objects.update(attributes={"name": "Ann"})

    assert close(items[1]) == "Hi Ann: ₹10.00 ₹30.00"


@pytest.mark.parametrize(
    ("condition", "text"), [("count == 5", "4: 0123"), ("items | length == 5", "5: 0123")]
)
def test_wording_that_fails_only_for_this_many_goes_shortened(api, close, condition, text):
    body = "{{ count }}: {{ items | join(attribute='n') }}{{ items[9].n if " + condition + " }}"
    user, type = api.user(), gathering(api, body=body)
    items = [api.notify(user, type, {"n": n}) for n in range(5)]

    assert close(items[0]) == text


def test_items_that_are_scheduled_out_of_order_meet_within_a_window(api):
    user, type = api.user(), gathering(api)
    later, earlier, far_earlier = (
        digest_of(api, api.notify(user, type, {"name": "a"}, sendAt=in_seconds(seconds)))
        for seconds in (9000, 7200, 600)
    )

    assert later == earlier != far_earlier


def test_a_key_may_be_a_path(api):
    user, type = api.user(), gathering(api, digest={"windowSeconds": 60, "key": "league.id"})
    a, b, c = (
        digest_of(api, api.notify(user, type, {"name": "a", "league": {"id": id}}))
        for id in (1, 2, 1)
    )

    assert a == c != b
