"""What joins a digest, what it says, and what becomes of its events."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from notifier.api import api_keys
from notifier.housekeeping import retention
from notifier.models import (
    Caller,
    DeadLetter,
    Digest,
    DigestItem,
    Notification,
    Pending,
    Recipient,
    Scope,
)
from notifier.models.callbacks import Callback
from notifier.notifications import person_export
from notifier.sending import dead_letters
from tests.factories import CallerFactory
from tests.harness.api import Api, in_seconds, outcomes
from tests.harness.digests import BODY, closes_at, digest_of, gathering, let_expire, stored
from tests.harness.inbox import inbox_type, items
from tests.harness.providers import twilio_calls
from tests.harness.receiver import running_receiver


@pytest.fixture
def user(api):
    return api.user()


@pytest.fixture
def tell(api, user):
    """Sends an event for each name, and returns their ids."""
    return lambda type, *names, **more: [
        api.notify(user, type, {"name": name}, **more) for name in names
    ]


@pytest.fixture
def close(workers, sandbox):
    """Lets every digest fall due, and returns the texts that have arrived so far."""

    def close():
        workers.skip_waits()
        workers.step()
        return sorted(message["body"].strip() for message in sandbox.messages())

    return close


def change(api, type, **changes):
    api.call("PUT", f"/types/{type}", api.get(f"/types/{type}") | changes)


def statuses(api, ids):
    return [(found["status"], found["final"]) for found in map(api.notification, ids)]


def quiet_now():
    now = datetime.now(UTC)
    start, end = now - timedelta(hours=2), now + timedelta(hours=2)
    return {"timezone": "UTC", "quietHours": {"start": f"{start:%H:%M}", "end": f"{end:%H:%M}"}}


def test_events_wait_as_one_row_and_go_as_one_message(api, workers, sandbox, tell, close):
    events = tell(gathering(api), "Ana", "Bo", "Cy")
    workers.step()
    assert (sandbox.messages(), Pending.objects.count()) == ([], 1)
    assert statuses(api, events) == [("pending", False)] * 3

    assert close() == ["3: Ana Bo Cy"]
    [digest] = [api.notification(id) for id in {digest_of(api, event) for event in events}]
    assert "digestId" not in digest
    assert statuses(api, events) == [("sent", True)] * 3
    assert api.notification(events[0])["deliveries"] == digest["deliveries"]


def test_a_batch_keeps_its_order_beside_other_types_and_repeats(api, user, close):
    type, other = gathering(api), api.define()
    bodies = [
        {"userId": user["userId"], "type": type, "idempotencyKey": name, "data": {"name": name}}
        for name in ("z", "a", "z", "m")
    ]
    bodies.append(bodies[0] | {"type": other})
    first = api.call("POST", "/notifications/batch", {"notifications": bodies})
    assert close() == ["3: z a m", "Hello"]

    assert api.call("POST", "/notifications/batch", {"notifications": bodies}) == first
    assert (Digest.objects.count(), Pending.objects.count()) == (1, 0)
    conflict = api.request("POST", "/notifications", bodies[0] | {"data": {"name": "other"}})
    assert conflict.json()["code"] == "idempotency_conflict"


def test_keys_people_channels_and_locales_each_have_their_own(api, user, close):
    type = gathering(api, digest={"windowSeconds": 60, "key": "contest"})
    other_caller = Api(api_keys.issue(CallerFactory(), Scope.values)[1])
    api.notify(user, type, {"name": "a", "contest": 1})
    other_caller.notify(user, type, {"name": "b", "contest": "1"})
    api.notify(user, type, {"name": "c", "contest": 2})
    api.notify(api.user(), type, {"name": "d", "contest": 1})
    api.notify(user, type, {"name": "e", "contest": 1}, channels=["sms"])
    api.notify(user, type, {"name": "f", "contest": 1}, locale="de")

    assert close() == ["1: c", "1: d", "1: e", "1: f", "2: a b"]


def test_beyond_max_items_only_the_count_grows(api, tell, close):
    events = tell(gathering(api, digest={"windowSeconds": 60, "maxItems": 2}), *"abcd")
    api.call("DELETE", f"/notifications/{events[0]}")

    assert close() == ["3: b c"]
    assert statuses(api, events) == [("cancelled", True)] + [("sent", True)] * 3


def test_items_stop_at_their_size_and_at_what_the_channel_carries(api, user, tell, close):
    tell(gathering(api, ["sms"]), *(letter * 700 for letter in "abcd"))
    heavy = gathering(api, body="{{ count }} with {{ items | length }}")
    for _ in range(7):
        api.notify(user, heavy, {"text": "x" * 60_000})

    assert close() == [f"4: {'a' * 700} {'b' * 700}", "7 with 5"]


def test_a_digest_closes_at_the_persons_time_and_lives_from_then(api):
    type = gathering(api, digest={"at": "09:00", "days": ["mon"]}, ttlSeconds=60)
    event = api.notify(api.user(timezone="Asia/Kolkata"), type, {"name": "a"})
    closing = closes_at(api, event)

    assert f"{closing.astimezone(ZoneInfo('Asia/Kolkata')):%a %H:%M}" == "Mon 09:00"
    assert Pending.objects.get().due_at == closing
    assert stored(event).get().expires_at == closing + timedelta(seconds=60)


def test_scheduled_events_meet_in_one_digest_across_a_clock_change(api):
    user, zone = api.user(timezone="Europe/Berlin"), ZoneInfo("Europe/Berlin")
    evening = datetime.now(zone).replace(hour=20, minute=0, second=0, microsecond=0)
    evenings = (evening + timedelta(days) for days in range(2, 360))
    eve = next(e for e in evenings if e.utcoffset() != (e + timedelta(1)).utcoffset())
    morning = (eve + timedelta(1)).replace(hour=9)
    type = gathering(api, digest={"at": "09:00"})
    before, after, late = (
        api.notify(user, type, {"name": "a"}, sendAt=moment.isoformat())
        for moment in (eve, morning - timedelta(seconds=1), morning)
    )

    assert digest_of(api, before) == digest_of(api, after)
    assert [closes_at(api, before), closes_at(api, late)] == [morning, morning + timedelta(1)]


def test_an_event_after_the_closing_opens_the_next_digest(api, tell, close):
    type = gathering(api)
    tell(type, "a")
    # Its time has come, but no worker has.
    Digest.objects.update(closes_at=timezone.now())
    tell(type, "b")
    assert close() == ["1: a", "1: b"]

    tell(type, "c")
    assert close() == ["1: a", "1: b", "1: c"]


def test_a_digest_whose_events_are_all_cancelled_sends_nothing(api, workers, tell, close):
    type = gathering(api)
    events = tell(type, "a", "b")
    answers = [api.call("DELETE", f"/notifications/{event}") for event in events * 2]
    assert [outcomes(answer) for answer in answers] == [[("push", "cancelled", "cancelled")]] * 4
    assert statuses(api, [answers[0]["digestId"]]) == [("cancelled", True)]

    [later] = tell(type, "c")
    workers.step()
    assert Pending.objects.count() == 1
    assert close() == ["1: c"]
    assert api.call("DELETE", f"/notifications/{later}")["status"] == "sent"


def test_events_can_be_cancelled_or_expire_while_a_closed_digest_waits(api, user, tell, close):
    api.call("PUT", f"/users/{user['userId']}", quiet_now())
    events = tell(gathering(api, ["push", "sms"], priority="bulk"), *"abcd")
    assert close() == []
    api.call("DELETE", f"/notifications/{events[0]}")
    let_expire(api, events[1])
    api.call("PUT", f"/users/{user['userId']}", {"quietHours": {"start": "00:00", "end": "00:00"}})

    assert close() == ["2: c d"] * 2
    assert [status for status, _ in statuses(api, events)] == [
        "cancelled",
        "expired",
        "sent",
        "sent",
    ]


def test_an_event_that_expires_first_is_left_out(api, tell, close):
    type = gathering(api)
    events = tell(type, "a", expiresAt=in_seconds(7200)) + tell(type, "b")
    alone = tell(gathering(api), "c", expiresAt=in_seconds(7200))
    for event in (events[0], *alone):
        let_expire(api, event)

    assert close() == ["1: b"]
    assert statuses(api, events + alone) == [("expired", True), ("sent", True), ("expired", True)]


def test_an_event_that_cannot_last_until_the_closing_ends_at_once(api, tell, close):
    Caller.objects.update(callback_url="http://127.0.0.1:1/")
    type = gathering(api)
    doomed = tell(type, "a", expiresAt=in_seconds(60))
    doomed += tell(gathering(api), "alone", expiresAt=in_seconds(60))
    assert statuses(api, doomed) == [("expired", True)] * 2
    assert Callback.objects.count() == 2

    Caller.objects.update(callback_url="")
    tell(type, "b")
    assert close() == ["1: b"]
    assert not Pending.objects.exists()


def test_an_event_goes_by_the_channels_that_its_type_had_when_it_came(api, sandbox, tell, close):
    type = gathering(api)
    tell(type, "a")
    change(api, type, channels=["sms"])
    tell(type, "b")
    tell(type, "c", channels=["push"])
    close()

    texts = {message["channel"]: message["body"].strip() for message in sandbox.messages()}
    assert texts == {"push": "2: a c", "sms": "1: b"}


def test_once_a_message_has_gone_the_items_stand_and_nothing_goes_late(api, sandbox, tell, close):
    type = gathering(api, ["push", "sms"], retrySeconds=600)
    events = tell(type, "a", expiresAt=in_seconds(7200)) + tell(type, "b")
    sandbox.switch("twilio", fault="unavailable")
    sandbox.switch("vonage", fault="unavailable")
    assert close() == ["2: a b"]
    assert stored(digest_of(api, events[0])).get().expires_at == stored(events[0]).get().expires_at
    assert api.call("DELETE", f"/notifications/{events[1]}")["status"] == "sent"

    let_expire(api, events[0])
    assert close() == ["2: a b"]
    for event in events:
        assert outcomes(api.notification(event)) == [
            ("push", "sent", None),
            ("sms", "expired", "expired"),
        ]


def test_preferences_and_caps_are_judged_when_the_digest_goes(api, user, tell, close):
    capped, unwanted = gathering(api, cap={"count": 1, "perSeconds": 600}), gathering(api)
    api.prefer(user, capped, "push", False)
    tell(capped, "a", "b")
    [refused] = tell(unwanted, "x")
    api.prefer(user, capped, "push", True)
    api.prefer(user, unwanted, "push", False)
    assert close() == ["2: a b"]
    [over] = tell(capped, "c")

    assert close() == ["2: a b"]
    assert outcomes(api.notification(refused)) == [("push", "skipped", "opted_out")]
    assert outcomes(api.notification(over)) == [("push", "skipped", "frequency_cap")]


def test_a_paused_type_gathers_and_sends_on_resuming(api, tell, close):
    type = gathering(api)
    api.call("POST", f"/types/{type}/pause")
    tell(type, "a", "b")
    assert close() == []

    api.call("POST", f"/types/{type}/resume")
    assert close() == ["2: a b"]


def test_new_wording_reaches_an_open_digest_unless_its_events_do_not_fit(api, user, tell, close):
    def reword(type, body):
        change(api, type, templates={"en": {"push": {"title": "T", "body": body}}})

    mended, renamed = gathering(api), gathering(api)
    tell(mended, "a")
    tell(renamed, "x")
    reword(mended, "{{ count }} from {{ items[0].name }}")
    reword(renamed, "{% for item in items %}{{ item.who }}!{% endfor %}")
    tell(mended, "b")
    api.notify(user, renamed, {"name": "y", "who": "y"})
    api.notify(user, renamed, {"who": "z"})

    assert close() == ["2 from a", "2: x y", "z!"]


def test_a_changed_option_delays_no_event_and_loses_none(api, user, tell, close):
    type = gathering(api)
    [first] = tell(type, "a")
    change(api, type, digest={"windowSeconds": 7200})
    tell(type, "b")
    change(api, type, digest={"windowSeconds": 60})
    [sooner] = tell(type, "c")
    assert closes_at(api, sooner) < closes_at(api, first)
    plain = {"en": {"push": {"title": "T", "body": "Only {{ name }}"}}}
    change(api, type, digest=None, templates=plain)
    tell(type, "d")

    assert close() == ["1: c", "2: a b", "Only d"]


def test_each_events_caller_hears_of_its_end_and_of_a_receipt(api, workers, sandbox, tell, close):
    with running_receiver() as receiver:
        Caller.objects.update(callback_url=receiver.url)
        cancelled, *sent = tell(gathering(api, ["sms"]), *"abc", metadata={"own": 1})
        api.call("DELETE", f"/notifications/{cancelled}")
        close()
        workers.step()
        receipt = {"MessageSid": sandbox.messages()[0]["id"], "MessageStatus": "delivered"}
        twilio_calls(sandbox, receipt)
        workers.step()
    heard = [json.loads(call.body) for call in receiver.calls]

    assert sorted((h["data"]["notificationId"], h["type"], h["data"]["status"]) for h in heard) == (
        sorted(
            [(cancelled, "notification.final", "cancelled")]
            + [(event, "notification.final", "sent") for event in sent]
            + [(event, "notification.updated", "delivered") for event in sent]
        )
    )
    assert all(h["data"]["metadata"] == {"own": 1} and h["data"]["digestId"] for h in heard)


def test_replaying_a_digest_reopens_its_events(api, sandbox, tell, close):
    events = tell(gathering(api, maxAttempts=1), "a", "b")
    sandbox.switch("fcm", fault="unavailable")
    close()
    assert statuses(api, events) == [("failed", True)] * 2

    sandbox.switch("fcm", fault="none")
    dead_letters.replay(DeadLetter.objects.get().key, author="test")
    assert statuses(api, events) == [("pending", False)] * 2
    assert close() == ["2: a b"]
    assert statuses(api, events) == [("sent", True)] * 2


def test_an_export_has_the_events_and_an_erasure_leaves_nothing(api, user, tell, close):
    [event] = tell(gathering(api), "Ana")
    history = api.get(f"/users/{user['userId']}/notifications")
    assert [line.get("digestId") for line in history] == [digest_of(api, event), None]
    export = person_export.export(Recipient.objects.get())["notifications"]
    assert [notification["data"] for notification in export] == [{"name": "Ana"}, {}]

    api.call("DELETE", f"/users/{user['userId']}")
    assert close() == []
    assert not any(model.objects.exists() for model in (Notification, Digest, DigestItem, Pending))


def test_retention_counts_from_the_day_on_which_the_digest_goes(api, tell, close):
    [event] = tell(gathering(api, digest={"windowSeconds": 20 * 86_400}), "a")
    assert stored(event).get().day == closes_at(api, event).date()
    close()
    long_ago = timezone.now() - timedelta(days=400)
    Notification.objects.update(day=long_ago.date(), created_at=long_ago)
    retention.remove_old_history()

    assert not any(model.objects.exists() for model in (Notification, Digest, DigestItem))


def test_other_types_never_touch_the_digests_tables(api, user, workers):
    type = api.define()
    with CaptureQueriesContext(connection) as queries:
        workers.finish(api, api.notify(user, type))

    assert [query["sql"] for query in queries if "notifier_digest" in query["sql"]] == []


def test_a_digest_goes_by_the_inbox_as_one_item(api, user, tell, close):
    parts = {"title": "New", "body": BODY}
    events = tell(inbox_type(api, parts, digest={"windowSeconds": 60}), "a", "b")
    close()

    [item] = items(api, user["userId"])
    assert (item["notificationId"], item["body"]) == (digest_of(api, events[0]), "2: a b ")
    assert statuses(api, events) == [("delivered", True)] * 2
