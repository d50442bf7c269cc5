"""Erasing someone whose send is under way, and the cap on a person's devices."""

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client

from notifier.models import Address, Erasure, Pending, Recipient
from notifier.people import recipients
from notifier.sending import dispatch
from tests.harness.campaigns import Campaign

_LEFT = """
SELECT 'delivery' FROM notifier_delivery WHERE message_id IS NOT NULL OR variables IS NOT NULL
UNION SELECT 'event' FROM notifier_deliveryevent UNION SELECT 'message' FROM
    notifier_providermessage
UNION SELECT 'dead letter' FROM notifier_deadletter UNION SELECT 'cap' FROM notifier_capcounter
"""


@pytest.mark.parametrize("fault", ["none", "error"])
@pytest.mark.parametrize("in_campaign", [False, True])
def test_nothing_is_left_of_someone_erased_during_their_call(
    api, workers, sandbox, monkeypatch, in_campaign, fault
):
    user, claim = api.user(), dispatch.claim
    type = api.define(["email"], priority="bulk", maxAttempts=1, cap={"count": 5, "perSeconds": 60})

    def claim_and_erase(*arguments):
        claimed = claim(*arguments)
        api.call("DELETE", f"/users/{user['userId']}")
        workers.tick()
        assert Erasure.objects.exists()
        return claimed

    monkeypatch.setattr(dispatch, "claim", claim_and_erase)
    sandbox.switch("smtp", fault=fault)
    if in_campaign:
        Campaign(api, [user["userId"]], "email", type=type).start()
    else:
        api.notify(user, type)
    workers.run_until(lambda: not Recipient.objects.exists() and not Erasure.objects.exists())

    with connection.cursor() as cursor:
        cursor.execute(_LEFT)
        assert cursor.fetchall() == []
    assert (sandbox.stats("smtp")["calls"], Pending.objects.count()) == (1, 0)


def test_a_new_device_retires_the_oldest_beyond_the_cap(api, monkeypatch):
    monkeypatch.setattr(recipients, "MAX_DEVICES", 3)
    user = api.user(tokens=["a", "b", "c", "a", "d"])

    assert {d["token"] for d in api.get(f"/users/{user['userId']}")["devices"]} == {"a", "c", "d"}


def test_the_page_of_someone_with_thousands_of_devices_stays_small(api, workers):
    user, person = api.user(), Recipient.objects.get()
    Address.objects.bulk_create(
        Address(recipient=person, kind=1, platform="fcm", value=f"old-{n}") for n in range(1000)
    )
    workers.finish(api, api.notify(user, api.define()))
    client = Client()
    client.force_login(User.objects.create_superuser("root"))
    page = client.get(f"/admin/notifier/recipient/{person.pk}/change/").text

    assert "And 801 more" in page
    assert "And 883 older" in page
