"""Blocks, as for self-exclusion."""

import pytest
from django.db.models.functions import Now
from django.test import Client

from notifier import cleanup
from notifier.api import api_keys
from notifier.codes import Channel
from notifier.models import Block, NotificationType, Recipient, Scope
from notifier.people import unsubscribe_links
from tests.factories import CallerFactory
from tests.harness.api import Api, in_seconds, outcomes
from tests.harness.campaigns import Campaign
from tests.harness.staff import staff_client, text_of

ALL_BLOCKED = [(channel, "skipped", "blocked") for channel in ("email", "push", "sms")]
ALL_SENT = [(channel, "sent", None) for channel in ("email", "push", "sms")]


@pytest.fixture
def user(api):
    return api.user()


@pytest.fixture
def path(user):
    return f"/users/{user['userId']}/blocks/marketing"


@pytest.fixture
def offer(api, workers):
    type = api.define(["push", "email", "sms"], priority="bulk")
    return lambda user, type=type: outcomes(workers.finish(api, api.notify(user, type)))


def test_a_block_stops_its_category_on_every_channel_until_it_is_lifted(api, user, path, offer):
    for _ in range(2):
        block = api.call("PUT", path, {"reason": "Self-exclusion"})

    assert offer(user) == ALL_BLOCKED
    assert offer(user, api.define(priority="bulk", mandatory=True)) == [ALL_BLOCKED[1]]
    assert offer(user, api.define(["push", "email", "sms"])) == ALL_SENT
    assert api.get(f"/users/{user['userId']}")["blocks"] == [block]

    for _ in range(2):
        api.call("DELETE", path)
    assert offer(user) == ALL_SENT
    feed = [
        (c["kind"], c["type"], c["channel"], c["enabled"]) for c in api.get("/changes")["changes"]
    ]
    assert feed == [("block", "marketing", "*", False), ("block", "marketing", "*", True)]


def test_no_choice_link_import_or_member_of_staff_lifts_it(api, user, path, offer):
    api.call("PUT", path, {"reason": "<b>Self-exclusion</b>"})
    pk, support = Recipient.objects.get().pk, staff_client("Support")
    api.prefer(user, "marketing", "*", True)
    link = unsubscribe_links.link(pk, NotificationType.objects.get(key="marketing").pk, Channel.SMS)
    Client().post(link, {"action": "save", "start:sms:marketing": "on"})
    rows = f"userId,blocks,optOut\n{user['userId']},[],none\n"
    api.call("POST", "/users/import", raw=rows, content_type="text/csv")
    other_scopes = [scope for scope in Scope.values if scope != Scope.USERS]
    sender = Api(api_keys.issue(CallerFactory(), other_scopes)[1])
    deleting = f"/admin/notifier/block/{Block.objects.first().pk}/delete/"

    assert sender.request("DELETE", path).status_code == 403
    assert staff_client().post(deleting, {"post": "yes"}).status_code == 403
    assert offer(user) == ALL_BLOCKED
    page = text_of(support.get(f"/admin/notifier/recipient/{pk}/change/"))
    assert (
        "marketing is blocked on every channel, with no end. Reason: <b>Self-exclusion</b>" in page
    )
    assert "Not sent: messages of this kind were blocked" in page


def test_it_outlives_an_erasure_without_naming_anyone(api, user, path, offer):
    api.call("PUT", path, {"reason": f"Asked from {user['email']}"})
    api.call("PUT", f"/users/{user['userId']}", {"phone": "+12025550143"})
    api.call("DELETE", f"/users/{user['userId']}")

    assert user["userId"] not in str(list(Block.objects.values()))
    namesake = api.user(email=user["email"], phone="+12025550143")
    assert offer(namesake) == [ALL_BLOCKED[0], ALL_SENT[1], ALL_BLOCKED[2]]

    again = api.call("PUT", f"/users/{user['userId']}", {"email": "new@example.com"})
    api.call("POST", f"/users/{user['userId']}/devices", {"token": "new", "platform": "fcm"})
    assert [block["reason"] for block in again["blocks"]] == ["Asked from [erased]"]
    assert offer(user)[:2] == ALL_BLOCKED[:2]


def test_another_user_with_the_mailbox_cannot_lift_it_or_read_its_reason(api, user, path, offer):
    other = api.user(email=user["email"])
    api.call("PUT", path, {"reason": "Self-exclusion"})
    refused = api.request("DELETE", f"/users/{other['userId']}/blocks/marketing")

    assert (refused.status_code, refused.json()["code"]) == (409, "blocked_through_another_user")
    assert user["email"] in refused.json()["detail"]
    [shown] = api.get(f"/users/{other['userId']}")["blocks"]
    assert (shown["address"], shown["reason"]) == (user["email"], None)
    assert offer(other) == [ALL_BLOCKED[0], *ALL_SENT[1:]]


def test_two_blocked_ids_with_one_mailbox_are_lifted_one_after_the_other(api, user, path, offer):
    paths = [path, f"/users/{api.user(email=user['email'])['userId']}/blocks/marketing"]
    for each in paths:
        api.call("PUT", each, {"reason": "Self-exclusion"})

    assert [api.request("DELETE", each).status_code for each in paths] == [204, 204]
    assert offer(user) == ALL_SENT


def test_it_ends_at_its_time(api, user, path, offer):
    api.call("PUT", path, {"reason": "A break", "until": in_seconds(3600)})
    assert cleanup.run()
    assert offer(user) == ALL_BLOCKED

    Block.objects.update(until=Now())
    assert (offer(user), api.get(f"/users/{user['userId']}")["blocks"]) == (ALL_SENT, [])
    assert cleanup.run()
    assert not Block.objects.exists()


def test_it_holds_in_a_campaign_that_has_started(api, workers, user, path):
    campaign = Campaign(api, [user["userId"], api.user()["userId"]]).start()
    api.call("PUT", path, {"reason": "Self-exclusion"})

    assert campaign.reaches("finished", workers)["reasons"] == {"blocked": 1}
    estimate = Campaign(api, {"all": True}).do("preview")["estimate"]
    assert (estimate["reachable"], estimate["unreachable"]) == (1, {"blocked": 1})


@pytest.mark.parametrize(
    ("category", "body", "field"),
    [
        ("marketting", {"reason": "x"}, "category"),
        ("login_code", {"reason": "x"}, "category"),
        ("marketing", {"reason": " "}, "reason"),
        ("marketing", {"reason": "x", "until": "2020-01-01T00:00:00Z"}, "until"),
    ],
)
def test_a_block_that_would_stop_nothing_is_refused(api, user, category, body, field):
    answer = api.request("PUT", f"/users/{user['userId']}/blocks/{category}", body)

    assert (answer.status_code, answer.json()["field"]) == (422, field)
