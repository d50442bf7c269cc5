"""A type's limits for each address and country."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from django.db import connection
from django.db.models.functions import Now

from notifier import cleanup
from notifier.models import LimitCounter, Notification, Recipient
from tests.harness.api import new_phone

NUMBER, INDIA = "+12025550143", ["+919876543210", "+919876543211", "+919876543212"]


@pytest.fixture
def type(api):
    limits = [
        {"per": "address", "count": 3, "perSeconds": 600},
        {"per": "country", "count": 5, "perSeconds": 3600},
    ]
    return api.define(["sms"], priority="critical", limits=limits)


def sign_up(type, number, **more):
    body = {"userId": uuid4().hex, "type": type, "to": {"phone": number}, "idempotencyKey": "1"}
    return body | more


def post(api, body):
    return api.request("POST", "/notifications", body)


def at_once(api, bodies):
    def send(body):
        try:
            return post(api, body)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(bodies)) as threads:
        return list(threads.map(send, bodies))


def test_racing_sign_ups_for_one_number_are_counted_exactly(api, type):
    answers = at_once(api, [sign_up(type, NUMBER) for _ in range(20)])

    assert Counter(answer.status_code for answer in answers) == {202: 3, 429: 17}
    assert Recipient.objects.count() == Notification.objects.count() == 3
    refused = next(answer for answer in answers if answer.status_code == 429)
    assert refused.json()["code"] == "limit_reached"
    assert 540 < int(refused.headers["Retry-After"]) <= 600


def test_a_repeat_is_neither_counted_nor_refused(api, type):
    first = sign_up(type, NUMBER)
    ids = {answer.json()["notificationId"] for answer in at_once(api, [first] * 8)}
    statuses = [post(api, sign_up(type, NUMBER)).status_code for _ in range(3)]

    assert statuses == [202, 202, 429]
    assert ids == {post(api, first).json()["notificationId"]}


def test_a_country_has_its_own_count_which_refusals_do_not_use(api, type):
    numbers = [INDIA[0]] * 5 + [INDIA[1]] * 2 + [INDIA[2], NUMBER]
    bodies = [sign_up(type, number) for number in numbers]
    results = api.call("POST", "/notifications/batch", {"notifications": bodies + bodies[:1]})

    errors = [result.get("error", {}).get("status") for result in results["results"]]
    assert errors == [None, None, None, 429, 429, None, None, 429, None, None]
    assert "the country IN" in results["results"][7]["error"]["detail"]


def test_a_persons_own_address_counts_too(api, type):
    user = api.user(phone=NUMBER)
    for _ in range(3):
        api.notify(user, type)

    assert post(api, sign_up(type, NUMBER)).status_code == 429
    assert post(api, sign_up(api.define(["sms"]), NUMBER)).status_code == 202
    assert post(api, sign_up(type, new_phone())).status_code == 202


def test_a_period_ends_and_is_then_tidied_away(api, type):
    assert [post(api, sign_up(type, NUMBER)).status_code for _ in range(4)][-1] == 429
    LimitCounter.objects.update(resets_at=Now())
    assert [post(api, sign_up(type, NUMBER)).status_code for _ in range(4)] == [202, 202, 202, 429]

    LimitCounter.objects.update(resets_at=Now())
    assert cleanup.run()
    assert not LimitCounter.objects.exists()
