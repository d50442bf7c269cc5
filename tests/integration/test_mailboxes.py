"""An opt-out holds for the mailbox or number too."""

import re

import pytest
from django.test import Client

from notifier.codes import Channel
from notifier.models import HashedPreference, NotificationType, Recipient
from notifier.people import preferences, unsubscribe_links
from tests.harness.api import outcomes
from tests.harness.campaigns import Campaign

MAILBOX = "Ana@example.com"
SENT, SKIPPED = [("email", "sent", None)], [("email", "skipped", "opted_out")]


@pytest.fixture
def type(api):
    return api.define(["email"], priority="bulk", category=None)


@pytest.fixture
def mail(api, workers, type):
    return lambda user, type=type, **more: outcomes(
        workers.finish(api, api.notify(user, type, **more))
    )


def link(user, type):
    person = Recipient.objects.get(user_id=user["userId"])
    url = unsubscribe_links.link(
        person.pk, NotificationType.objects.get(key=type).pk, Channel.EMAIL
    )
    return url.removeprefix("https://notifier.example")


def unsubscribe(user, type, **form):
    assert Client().post(link(user, type), form).status_code == 200


def test_one_click_stops_that_type_for_every_id_of_the_mailbox(api, workers, type, mail):
    users = [
        api.user(email=mailbox) for mailbox in (MAILBOX, MAILBOX.lower(), MAILBOX, "bo@example.com")
    ]
    unsubscribe(users[0], type)

    assert [mail(user) for user in users] == [SKIPPED, SKIPPED, SKIPPED, SENT]
    assert mail(users[3], to={"email": MAILBOX}) == SKIPPED
    assert mail(users[1], api.define(["email"])) == SENT
    campaign = Campaign(api, {"all": True}, "email", type=type).start()
    assert campaign.reaches("finished", workers)["reasons"] == {"opted_out": 3}
    shown = api.get(f"/users/{users[1]['userId']}/preferences")
    assert [(p["type"], p["channel"]) for p in shown if not p["enabled"]] == [(type, "email")]


def test_it_outlives_an_erasure_as_a_hash(api, type, mail):
    user = api.user(email=MAILBOX)
    unsubscribe(user, type)
    api.call("DELETE", f"/users/{user['userId']}")
    api.call(
        "POST", "/users/import", raw=f"userId,email\nagain,{MAILBOX}\n", content_type="text/csv"
    )

    assert mail({"userId": "again"}) == SKIPPED
    assert "example" not in str(list(HashedPreference.objects.values()))


def test_any_user_with_the_address_can_switch_one_type_back_on(api, type, mail):
    left, other, second_type = (
        api.user(email=MAILBOX),
        api.user(email=MAILBOX),
        api.define(["email"]),
    )
    api.prefer(other, type, "email", True)
    unsubscribe(left, type, action="all")
    assert (mail(other), mail(other, api.define(["email"], mandatory=True))) == (SKIPPED, SENT)

    api.prefer(other, type, "email", True)
    assert [mail(other), mail(other, second_type), mail(left)] == [SENT, SKIPPED, SKIPPED]
    assert api.get("/changes")["changes"][-1]["enabled"]
    unsubscribe(left, type, action="all")
    assert mail(other) == SKIPPED
    api.prefer(other, "*", "email", True)
    assert [mail(other), mail(other, second_type)] == [SENT, SENT]


@pytest.mark.parametrize(("channel", "field"), [("email", "email"), ("sms", "phone")])
def test_a_callers_switch_holds_for_the_address_too(api, workers, channel, field):
    first, type = api.user(), api.define([channel, "push"])
    second = api.user(**{field: first[field]})
    api.prefer(first, type, "*", False)

    assert outcomes(workers.finish(api, api.notify(second, type))) == sorted(
        [(channel, "skipped", "opted_out"), ("push", "sent", None)]
    )


def test_switching_many_off_records_each_once(api):
    for _ in range(2):
        api.user()
    ids = list(Recipient.objects.values_list("pk", flat=True))
    choices = [(pk, key, Channel.EMAIL) for pk in ids for key in ("marketing", "*", "*")]
    for _ in range(2):
        preferences.switch_off(choices, source="Import")

    assert sorted(change["type"] for change in api.get("/changes")["changes"]) == [
        "*",
        "*",
        "marketing",
        "marketing",
    ]
    assert HashedPreference.objects.count() == 4


def click_the_link_in(mail):
    path = re.search(r"/unsubscribe/[^>]+", mail["headers"]["List-Unsubscribe"])[0]
    assert "Stop getting" in Client().get(path).text
    assert "You are unsubscribed" in Client().post(path).text


def test_a_link_speaks_for_the_mailbox_that_got_it(api, sandbox, mail):
    user = api.user(email="own@example.com")
    assert mail(user, to={"email": MAILBOX}) == SENT
    click_the_link_in(sandbox.messages()[-1])

    assert mail(api.user(email=MAILBOX)) == SKIPPED
    assert mail(user) == SENT


@pytest.mark.parametrize(("channel", "field"), [("email", "email"), ("sms", "phone")])
def test_the_holder_of_a_mistyped_address_learns_and_changes_nothing_of_the_person(
    api, workers, sandbox, channel, field
):
    user, corrected = api.user(locale="de"), api.user()[field]
    type = api.define([channel], priority="bulk", body="{{ unsubscribe_url }}")
    workers.finish(api, api.notify(user, type))
    path = re.search(r"/unsubscribe/[\w.-]+", str(sandbox.messages()[-1]))[0]
    api.call("PUT", f"/users/{user['userId']}", {field: corrected})
    before = api.get(f"/users/{user['userId']}")

    page = Client().get(path).text
    forged = {"action": "all", "shown_on": "push:order_shipped", "start:sms:marketing": "on"}
    assert "You are unsubscribed" in Client().post(path, forged).text

    assert ("Stop getting" in page, "checkbox" in page) == (True, False)
    assert api.get(f"/users/{user['userId']}") == before
    stranger = api.user(**{field: user[field]})
    assert [outcomes(workers.finish(api, api.notify(u, type))) for u in (user, stranger)] == [
        [(channel, "sent", None)],
        [(channel, "skipped", "opted_out")],
    ]


def test_a_link_works_for_its_mailbox_after_an_erasure(api, sandbox, mail):
    user = api.user(email=MAILBOX)
    assert mail(user) == SENT
    api.call("DELETE", f"/users/{user['userId']}")
    click_the_link_in(sandbox.messages()[-1])

    assert mail(api.user(email=MAILBOX)) == SKIPPED
