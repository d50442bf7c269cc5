from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.db.models.functions import Now

from notifier.api import api_keys
from notifier.errors import Conflict
from notifier.models import (
    DeadLetter,
    DeliveryEvent,
    Notification,
    NotificationType,
    Pending,
    Scope,
)
from notifier.runtime import redis_client
from notifier.sending import dead_letters
from tests.factories import CallerFactory
from tests.harness.api import Api, outcomes


@pytest.fixture
def letter(api, workers, sandbox):
    """Makes a dead letter, and returns it as the API lists it, with its path."""

    def letter(fault="error", **policy):
        policy = {"maxAttempts": 1, "retrySeconds": 0.01} | policy
        sandbox.switch("fcm", fault=fault)
        workers.finish(api, api.notify(api.user(), api.define(body="{{ is_resend }}", **policy)))
        sandbox.switch("fcm", fault="none")
        redis_client.client().delete("ratelimit:android")
        listed = api.get("/dead-letters")[0]
        return listed | {"path": f"/dead-letters/{listed['deadLetterId']}"}

    return letter


def bodies(sandbox):
    return [message["body"].lower() for message in sandbox.messages()]


def test_a_replay_reopens_the_notification_and_starts_a_fresh_round(api, workers, sandbox, letter):
    dead = letter(maxAttempts=2)
    assert (dead["status"], dead["channel"], dead["detail"][:3]) == ("failed", "push", "500")
    sandbox.switch("fcm", fault="error", faultCalls=1)

    reopened = api.call("POST", dead["path"] + "/replay")
    assert (reopened["status"], reopened["final"]) == ("pending", False)
    [delivery] = workers.finish(api, dead["notificationId"])["deliveries"]
    assert (delivery["status"], delivery["attempts"], bodies(sandbox)) == ("sent", 4, ["false"])
    assert api.get("/dead-letters") == []
    assert DeliveryEvent.objects.get(kind="staff").detail.startswith("Replayed by API: service-")


def test_simultaneous_replays_send_one_message(letter):
    letter()
    key = DeadLetter.objects.get().key

    def click(_):
        try:
            return dead_letters.replay(key, author="Support")
        except Conflict as refusal:
            return refusal.code
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(click, range(4))).count("not_a_dead_letter") == 3
    assert Pending.objects.count() == 1


def test_a_replay_checks_preferences_again(api, workers, sandbox, letter):
    dead = letter()
    api.prefer(dead, dead["type"], "push", False)
    api.call("POST", dead["path"] + "/replay")

    ended = workers.finish(api, dead["notificationId"])
    assert (outcomes(ended), bodies(sandbox)) == ([("push", "skipped", "opted_out")], [])


@pytest.mark.parametrize(
    ("policy", "change", "code"),
    [
        ({}, {"expires_at": Now()}, "expired"),
        ({}, {"cancelled_at": Now()}, "cancelled"),
        ({"secret": True}, {"paused": False}, "secret_erased"),
    ],
)
def test_a_replay_that_cannot_be_sent_says_why(api, letter, policy, change, code):
    dead = letter(**policy)
    Notification.objects.update(**change)
    response = api.request("POST", dead["path"] + "/replay")

    assert (response.status_code, response.json()["code"]) == (409, code)
    assert (len(api.get("/dead-letters")), Pending.objects.count()) == (1, 0)


def test_replaying_an_unknown_sends_a_copy(api, workers, sandbox, letter):
    dead = letter("take_and_drop", onUnknown="hold")
    api.call("POST", dead["path"] + "/replay")
    workers.finish(api, dead["notificationId"])

    assert (dead["status"], bodies(sandbox)) == ("unknown", ["false", "true"])


def test_a_person_can_say_that_an_unknown_arrived(api, letter):
    dead = letter("take_and_drop", onUnknown="hold")

    assert api.call("POST", dead["path"] + "/settle", {"arrived": True})["status"] == "delivered"
    assert api.get("/dead-letters") == []
    again = api.request("POST", dead["path"] + "/settle", {"arrived": False})
    assert (again.status_code, again.json()["code"]) == (409, "not_unknown")


def test_one_that_did_not_arrive_is_replayed_as_an_original(api, workers, sandbox, letter):
    dead = letter("take_and_drop", onUnknown="hold")
    assert api.call("POST", dead["path"] + "/settle", {"arrived": False})["status"] == "failed"
    api.call("POST", dead["path"] + "/replay")
    workers.finish(api, dead["notificationId"])

    assert bodies(sandbox) == ["false", "false"]


def test_a_discarded_letter_keeps_its_status_and_cannot_be_replayed(api, letter):
    dead = letter()
    api.call("DELETE", dead["path"])

    assert api.request("POST", dead["path"] + "/replay").status_code == 409
    assert api.notification(dead["notificationId"])["status"] == "failed"


def test_letters_are_paged_and_only_their_caller_sees_them(api, letter):
    older, newer = letter(), letter()
    first = api.request("GET", "/dead-letters?limit=1")
    second = api.request("GET", "/dead-letters?" + first["Link"].split("?")[1].split(">")[0])
    assert [page.json()[0]["userId"] for page in (first, second)] == [
        newer["userId"],
        older["userId"],
    ]
    assert "Link" not in second

    other = Api(api_keys.issue(CallerFactory(), Scope.values)[1])
    assert other.get("/dead-letters") == []
    for path in (newer["path"], "/dead-letters/nonsense", "/dead-letters/" + "7" * 36):
        assert other.request("POST", path + "/replay").status_code == 404


def test_a_reminders_letter_is_replayed_and_counted(api, workers, sandbox):
    NotificationType.objects.update(max_attempts=1)
    sandbox.switch("fcm", fault="error", faultCalls=1)
    match = api.match(api.crowd(3))
    api.schedule(match, 600)
    workers.run_until(lambda: api.job(match)["counts"]["failed"] == 1)
    workers.finish_fanouts()

    dead_letters.replay(DeadLetter.objects.get().key, author="Support")
    workers.run_until(lambda: api.job(match)["counts"]["sent"] == 3)
    assert sandbox.stats("fcm")["taken"] == sandbox.stats("fcm")["addresses"] == 3


def test_a_replay_gets_a_whole_round_however_early_the_last_one_ended(api, workers, sandbox):
    sandbox.switch("fcm", fault="take_and_drop", faultCalls=1)
    id = api.notify(api.user(), api.define(onUnknown="hold", maxAttempts=2, retrySeconds=0.01))
    workers.finish(api, id)
    path = f"/dead-letters/{api.get('/dead-letters')[0]['deadLetterId']}"
    api.call("POST", f"{path}/settle", {"arrived": False})
    sandbox.switch("fcm", fault="unavailable", faultCalls=1)
    api.call("POST", f"{path}/replay")

    [delivery] = workers.finish(api, id)["deliveries"]
    assert (delivery["status"], delivery["attempts"]) == ("sent", 3)
