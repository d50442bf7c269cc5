"""One device or number in several spellings."""

from importlib import import_module

import pytest
from django.db import connection, transaction

from notifier.codes import AddressKind, AddressState, Channel
from notifier.models import Address, Recipient
from notifier.people import suppressions
from tests.harness.api import outcomes
from tests.integration.test_imports import send

LOWER = "0123456789abcdef" * 4
UPPER = LOWER.upper()


def by_api(api, user_id, token, platform="apns"):
    api.call("PUT", f"/users/{user_id}", {})
    api.call("POST", f"/users/{user_id}/devices", {"token": token, "platform": platform})


def by_import(api, user_id, token, platform="apns"):
    send(api, f"userId,pushToken,pushPlatform\n{user_id},{token},{platform}\n")


def store(user_id, token):
    person, _ = Recipient.objects.get_or_create(user_id=user_id)
    return person.addresses.create(kind=AddressKind.DEVICE, value=token, platform="apns")


def active():
    devices = Address.objects.filter(state=AddressState.ACTIVE).order_by("id")
    return list(devices.values_list("recipient__user_id", "value"))


def migrate_stored():
    earlier = import_module("notifier.migrations.0011_earlier_spellings")
    later = import_module("notifier.migrations.0021_version_1_data")
    with transaction.atomic(), connection.cursor() as cursor:
        for statement in (earlier.TOKENS, earlier.NUMBERS, later.LOWER_CASE_TOKENS):
            cursor.execute(
                statement.replace("a.channel", "a.kind").replace("WHERE channel", "WHERE kind")
            )


either_way = pytest.mark.parametrize("register", [by_api, by_import])


@either_way
def test_an_apns_token_in_two_cases_is_one_device(api, register):
    register(api, "1", UPPER)
    register(api, "1", LOWER)
    assert active() == [("1", LOWER)]

    register(api, "2", UPPER)
    assert active() == [("2", LOWER)]


def test_one_file_may_hold_both_cases(api):
    send(api, f"userId,pushToken,pushPlatform\n1,{UPPER},\n1,{LOWER},apns\n")

    assert active() == [("1", LOWER)]


@either_way
def test_case_tells_fcm_tokens_apart(api, register):
    register(api, "1", UPPER, "fcm")
    register(api, "1", LOWER, "fcm")
    api.call("DELETE", f"/users/1/devices/{LOWER}")

    assert active() == [("1", UPPER)]


@pytest.mark.parametrize("given", [LOWER, UPPER])
def test_either_spelling_removes_a_device(api, given):
    by_api(api, "1", UPPER)
    api.call("DELETE", f"/users/1/devices/{given}")

    assert active() == []


def test_the_upgrade_leaves_a_token_to_whoever_registered_it_last(api, workers):
    store("1", LOWER)
    store("1", "ABC")
    store("2", LOWER.title())
    store("2", UPPER)
    Address.objects.filter(pk=store("3", "abc").pk).update(state=AddressState.DEAD)
    migrate_stored()

    assert active() == [("1", "abc"), ("2", LOWER)]
    sent = workers.finish(api, api.notify({"userId": "2"}, api.define()))
    assert len(sent["deliveries"]) == 1


@pytest.mark.parametrize(
    ("typed", "number"),
    [
        ("+52 1 55 5555 0143", "+525555550143"),
        ("+5215555550143", "+525555550143"),
        ("+52 55 5555 0143", "+525555550143"),
        ("+1 202\u200e 555\u200f0143", "+12025550143"),
        ("+\u2066972\u2069 50-123-4567", "+972501234567"),
    ],
)
def test_a_number_has_one_spelling(api, typed, number):
    send(api, f"userId,phone\n1,{typed}\n")

    assert api.get("/users/1")["phone"] == number
    assert api.call("PUT", "/users/2", {"phone": typed})["phone"] == number


def test_the_upgrade_honours_a_stop_that_a_carrier_gave_in_the_old_spelling(api, workers):
    user = api.user(phone="+525555550143")
    suppressions.add([("+5215555550143", Channel.SMS, "stop", "+12025550100")])
    migrate_stored()

    sent = workers.finish(api, api.notify(user, api.define(["sms"])))
    assert outcomes(sent) == [("sms", "skipped", "suppressed")]


def test_a_carriers_old_spelling_stops_and_starts_the_stored_number(api):
    user = api.user(phone="+525555550143")
    suppressions.note_stop("+5215555550143", "+12025550100")
    assert len(api.get(f"/users/{user['userId']}")["suppressions"]) == 1

    suppressions.note_start("+5215555550143", "+12025550100")
    assert api.get(f"/users/{user['userId']}")["suppressions"] == []
