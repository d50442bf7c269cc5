"""A type's limits for each address, prefix and country."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from django.db import connection
from django.db.models.functions import Now

from notifier import cleanup
from notifier.models import LimitCounter, Notification, NotificationType, Recipient, RefusedRequests
from tests.harness.api import new_phone, outcomes
from tests.harness.providers import use_providers
from tests.harness.staff import form_data, staff_client, text_of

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


def codes_to(api, numbers):
    """Asks for the built-in code at sign-up, and returns how many requests were accepted."""
    bodies = [sign_up("login_code", number, data={"code": "1"}) for number in numbers]
    results = api.call("POST", "/notifications/batch", {"notifications": bodies})["results"]
    return sum("notificationId" in result for result in results)


def test_the_built_in_code_is_limited_for_a_number_and_a_run_of_numbers(api, sandbox):
    chance = random.Random(0)
    across_india = [f"+9198{chance.randrange(10**8):08}" for _ in range(1000)]

    assert codes_to(api, [NUMBER] * 60) == 5
    assert codes_to(api, [f"+4474001234{n:02}" for n in range(100)]) == 30
    assert codes_to(api, across_india) == 1000


@pytest.mark.parametrize(
    ("policy", "counts"),
    [
        ({"priority": "critical"}, [5, 30]),
        ({"priority": "critical", "limits": []}, []),
        ({"priority": "transactional"}, []),
    ],
)
def test_a_critical_type_with_a_text_has_limits_unless_it_gives_its_own(api, policy, counts):
    key = api.define(["push"], **policy)
    staff, pk = staff_client(), NotificationType.objects.get(key=key).pk
    url = f"/admin/notifier/notificationtype/{pk}/change/"
    assert staff.post(url, form_data(staff.get(url))).status_code == 302

    assert [limit["count"] for limit in api.get(f"/types/{key}")["limits"]] == counts


def test_strangers_cannot_lock_out_a_verified_number(api, sandbox):
    limits = [
        {"per": "address", "count": 2, "perSeconds": 600},
        {"per": "prefix", "count": 3, "perSeconds": 600},
        {"per": "country", "count": 3, "perSeconds": 600, "countries": ["in"]},
    ]
    type = api.define(["sms"], priority="critical", limits=limits)
    owner, unverified = api.user(phone=INDIA[0], phoneVerified=True), api.user(phone=INDIA[2])
    for number in [INDIA[0], INDIA[0], INDIA[1], *(f"+120{n}5550143" for n in range(1, 5))]:
        assert post(api, sign_up(type, number)).status_code == 202

    def ask(user):
        return post(api, {"userId": user["userId"], "type": type, "idempotencyKey": uuid4().hex})

    assert [ask(owner).status_code for _ in range(3)] == [202, 202, 429]
    assert ask(unverified).status_code == 429


def test_a_fallback_to_a_phone_is_counted(api, sandbox):
    fallback = {"channel": "sms", "afterSeconds": 1}
    type = api.define(["email"], priority="critical", fallback=fallback)
    bodies = [
        sign_up(type, "", to={"phone": NUMBER, "email": f"{n}@example.com"}) for n in range(6)
    ]

    assert [post(api, body).status_code for body in bodies] == [202] * 5 + [429]


def test_staff_see_what_was_refused(api, sandbox):
    user = api.user(phone=INDIA[0])
    codes_to(api, [INDIA[0]] * 7)
    own = {"userId": user["userId"], "type": "login_code", "data": {"code": "1"}}
    assert post(api, own | {"idempotencyKey": "1"}).status_code == 429

    support, pk = staff_client("Support"), Recipient.objects.get(user_id=user["userId"]).pk
    page = text_of(support.get(f"/admin/notifier/recipient/{pk}/change/"))
    assert "1 request for login_code was refused" in page
    found = support.get("/admin/notifier/refusedrequests/", {"q": "098765 43210"})
    assert len(found.context["cl"].result_list) == 2
    assert "IN All 3 IN +919876543xxx 3" in text_of(staff_client("On-call").get("/admin/"))
    assert 'notifier_refused_by_limits{country="IN"} 3.0' in api.request("GET", "/metrics").text

    api.call("DELETE", f"/users/{user['userId']}")
    assert list(RefusedRequests.objects.values_list("recipient_id", "count")) == [(0, 2)]


@pytest.mark.parametrize("number", ["+881612345678", "+88216123456789", "+449098790000"])
@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ({}, ("sms", "failed", "no_provider")),
        ({"premium": True}, ("sms", "sent", None)),
        ({"countries": ["GB", "001"]}, ("sms", "sent", None)),
    ],
)
def test_premium_and_satellite_numbers_need_an_account_that_asks_for_them(
    api, workers, sandbox, number, options, outcome
):
    use_providers(sandbox, {"sms-main": options})
    sent = workers.finish(api, api.notify(api.user(phone=number), api.define(["sms"])))

    assert outcomes(sent) == [outcome]
