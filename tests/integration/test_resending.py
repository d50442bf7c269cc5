"""Resend, and changing a person's own address."""

import pytest
from django.contrib.auth.models import Group, Permission

from notifier.codes import Channel
from notifier.delivery_keys import read_public_id
from notifier.models import Notification, NotificationType
from notifier.people import recipients, suppressions
from tests.harness.staff import form_data, said, staff_client, text_of

CHARGE = {"amount": "$12", "reference": "R-1"}
DEAD, RIGHT = "sam@exmaple.com", "sam@example.com"


@pytest.fixture
def support():
    return staff_client("Support")


def url_of(user, view="change"):
    return f"/admin/notifier/recipient/{recipients.get(user['userId']).pk}/{view}/"


def resend_url(notification=None):
    notification = notification or Notification.objects.latest("id")
    return f"/admin/notifier/notification/{notification.pk}/resend/"


def press(client, url, **typed):
    return client.post(url, form_data(client.get(url)) | typed)


def drain(workers):
    workers.run_until(lambda: not Notification.objects.filter(finished_at=None).exists())


@pytest.mark.parametrize("given_with_to", [False, True])
def test_a_bounced_receipt_goes_to_the_right_address(api, workers, sandbox, support, given_with_to):
    user = api.user(email="own@example.com" if given_with_to else DEAD, phone=None)
    to = {"to": {"email": DEAD}} if given_with_to else {}
    workers.finish(api, api.notify(user, "payment_charged", CHARGE, **to))
    url = resend_url()
    assert f"Email goes to {DEAD}." in text_of(support.get(url))
    suppressions.note_dead(DEAD, Channel.EMAIL)

    assert f"Email will not go: {DEAD} was suppressed on" in text_of(support.get(url))
    assert "No copy was sent." in text_of(press(support, url))
    assert "Say why" in text_of(press(support, url, to=RIGHT))
    assert Notification.objects.count() == 1
    assert "Resend:" not in text_of(support.get(url_of(user)))

    press(support, url, to=RIGHT, why="Ticket 7")
    drain(workers)

    assert [m["subject"] for m in sandbox.messages(RIGHT)] == ["Copy: Your payment of $12"]
    assert len(sandbox.messages(DEAD)) == 1
    assert api.get(f"/users/{user['userId']}")["email"] == user["email"]
    page = text_of(support.get(url_of(user)))
    assert f"Email goes to {RIGHT}. Reason: Ticket 7 {support.user}" in page


def test_another_address_must_be_one_that_the_copy_can_reach(api, workers, support):
    workers.finish(api, api.notify(api.user(), api.define(["push", "email"])))
    suppressions.note_complaint("cross@example.com")
    for typed, refusal in {
        "cross@example.com": "cross@example.com was suppressed",
        "+12025550143": "does not go by text message",
        "Sam": "Must be an email address or a phone number",
    }.items():
        response = press(support, resend_url(), to=typed, why="Ticket 7")
        assert refusal in text_of(response)
        assert form_data(response)["to"] == typed
    assert Notification.objects.count() == 1


def test_a_secret_goes_to_no_other_address(api, workers, support):
    workers.finish(api, api.notify(api.user(), api.define(["sms"], secret=True)))
    typed = {"seen": 0, "to": "+12025550143", "why": "Ticket 7"}

    assert "A secret is not kept" in text_of(support.post(resend_url(), typed, follow=True))
    assert Notification.objects.count() == 1


def test_resend_says_which_channels_go_and_what_holds_them(api, workers, support):
    user, key = api.user(tokens=["a", "b"]), api.define(["push", "email"])
    workers.finish(api, api.notify(user, key))
    api.prefer(user, key, "email", False)
    NotificationType.objects.filter(key=key).update(paused=True)

    [sentence] = said(press(support, resend_url()))

    assert "Push goes to their 2 devices. Email will not go: they have turned" in sentence
    assert "paused" in sentence


def test_a_complaint_does_not_stop_the_copy_of_a_mandatory_message(api, workers, sandbox, support):
    user = api.user()
    workers.finish(api, api.notify(user, "payment_charged", CHARGE))
    suppressions.note_complaint(user["email"])

    press(support, resend_url())
    drain(workers)

    assert len(sandbox.messages(user["email"])) == 2


def test_resend_asks_again_if_their_address_has_changed(api, workers, support):
    user = api.user()
    workers.finish(api, api.notify(user, "payment_charged", CHARGE))
    opened = form_data(support.get(resend_url()))
    api.call("PUT", f"/users/{user['userId']}", {"email": RIGHT})

    assert f"Email goes to {RIGHT}." in text_of(support.post(resend_url(), opened))
    assert Notification.objects.count() == 1


def test_every_row_counts_all_the_copies(api, workers, support):
    first = api.notify(api.user(), "payment_charged", CHARGE)
    drain(workers)
    press(support, resend_url())
    drain(workers)
    assert "resent once already" in text_of(support.get(resend_url()))
    original, copy = Notification.objects.order_by("id")
    opened_meanwhile = form_data(support.get(resend_url(original)))

    press(support, resend_url(copy))
    drain(workers)

    assert "Copies: was" in text_of(support.post(resend_url(original), opened_meanwhile))
    assert original.pk == read_public_id(first)[0]
    assert [n.origin for n in Notification.objects.exclude(pk=original.pk)] == [
        {"resendOf": first}
    ] * 2
    for notification in Notification.objects.all():
        assert "resent 2 times already" in text_of(support.get(resend_url(notification)))


def test_changing_an_address_takes_a_permission_that_no_group_has(api, support):
    user, senior = api.user(), staff_client("Support")
    permission = Permission.objects.get(codename="change_address")
    url, typed = url_of(user, "change-address"), {"address": RIGHT, "why": "Ticket 7"}
    assert not Group.objects.filter(permissions=permission).exists()
    assert "Ask an administrator." in text_of(support.get(url_of(user)))
    senior.user.user_permissions.add(permission)
    assert f"Ask {senior.user}." in text_of(support.get(url_of(user)))
    assert support.post(url, typed).status_code == 403

    assert url in senior.get(url_of(user)).text
    press(senior, url, **typed)

    document = api.get(f"/users/{user['userId']}")
    assert (document["email"], document["emailVerified"]) == (RIGHT, False)
    record = f"was {user['email']}, and is now {RIGHT}. Reason: Ticket 7 {senior.user}"
    assert record in text_of(support.get(url_of(user)))
    assert "already" in text_of(press(senior, url, **typed))


def test_an_older_page_asks_again_after_a_new_address_or_a_copy(api, workers, sandbox, support):
    user = api.user(phone=None)
    workers.finish(api, api.notify(user, "payment_charged", CHARGE))
    url = resend_url()
    opened = form_data(support.get(url))
    api.call("PUT", f"/users/{user['userId']}", {"email": RIGHT})

    asked_again = support.post(url, opened)
    assert f"now {RIGHT}" in text_of(asked_again)
    support.post(url, form_data(asked_again))
    other_tab = support.post(url, form_data(asked_again) | {"to": DEAD, "why": "Ticket 7"})

    assert "Copies: was 0 , now 1" in text_of(other_tab)
    assert Notification.objects.count() == 2
